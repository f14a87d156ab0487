// Builds elements, and changes the page in place. Text only ever becomes text nodes, so no name can
// be taken for markup.

// What an element has beside its attributes. patch() carries these over.
const PROPERTIES =
    ['onclick', 'oninput', 'onchange', 'onsubmit', 'onpointermove', 'onpointerleave', 'plot'];

/** @param {string} tag @param {Attributes} attributes @param {...Content} children */
function html(tag, attributes = {}, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) {
        if (PROPERTIES.includes(name))
            Object.assign(element, {[name]: value});
        else if (value !== false && value !== undefined && value !== null)
            element.setAttribute(name, value === true ? '' : value);
    }
    for (const child of /** @type {any[]} */ (children).flat(Infinity))
        if (child !== null && child !== undefined && child !== false)
            element.append(child instanceof Node ? child : visible(child));
    return element;
}

/** @param {Element} within @param {string} selector */
function findAll(within, selector) {
    return /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
}

/** @param {any} old @param {any} fresh */
function isSameNode(old, fresh) {
    return old.nodeName === fresh.nodeName && old.id === fresh.id;
}

/** @param {any} old @param {any} fresh */
function patchAttributes(old, fresh) {
    for (const name of old.getAttributeNames())
        if (!fresh.hasAttribute(name) && name !== 'open') old.removeAttribute(name);
    for (const {name, value} of fresh.attributes)
        if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    for (const name of PROPERTIES) old[name] = fresh[name];
}

/** @param {Element} parent @param {any[]} children */
function patchChildren(parent, children) {
    let old = parent.firstChild;
    for (const fresh of children) {
        // Moving an element would take its focus, so those before it are removed.
        let match = old;
        while (match && fresh.id && !isSameNode(match, fresh)) match = match.nextSibling;
        if (!match || !isSameNode(match, fresh)) {
            parent.insertBefore(fresh, old);
            continue;
        }
        while (old !== match) old = removeAndGetNext(old);
        patch(old, fresh);
        old = old.nextSibling;
    }
    while (old) old = removeAndGetNext(old);
}

/** @param {ChildNode} node */
function removeAndGetNext(node) {
    const next = node.nextSibling;
    node.remove();
    return next;
}

/**
 * Makes `old` like `fresh`, and so keeps the focus, scrolling, selected text and open menus.
 * @param {any} old
 * @param {any} fresh
 */
function patch(old, fresh) {
    if (!(old instanceof Element)) {
        if (old.data !== fresh.data) old.data = fresh.data;
        return;
    }
    const isField = old instanceof HTMLInputElement || old instanceof HTMLSelectElement;
    if (old.classList.contains('drawn') || (isField && old.closest('details[open]'))) return;
    const value = fresh.value;
    patchAttributes(old, fresh);
    if (isField && old === document.activeElement) return;
    patchChildren(old, [...fresh.childNodes]);
    if (isField && old.type !== 'file') old.value = value;
}

/** @param {...Content} text */
function note(...text) {
    return html('p', {class: 'note'}, text);
}

/** @param {...Content} text */
function warning(...text) {
    return html('p', {class: 'warning'}, text);
}

/** @param {Content} title @param {...Content} aside */
function heading(title, ...aside) {
    return html('h2', {}, title, html('small', {}, aside));
}

/** @param {string} id @param {Content} title @param {Content} aside @param {...Content} children */
function card(id, title, aside, ...children) {
    const top = html('h3', {}, html('span', {}, title), html('small', {}, aside));
    return html('div', {id, class: 'card'}, top, children);
}

/**
 * With `href`, it leads somewhere.
 * @param {string} name
 * @param {Content} value
 * @param {Content} detail
 * @param {string|false} href
 */
function tile(name, value, detail, href = null) {
    return html(href ? 'a' : 'div', {class: 'tile', href}, html('span', {}, name),
        html('b', {}, value), html('small', {}, detail));
}

/** @param {string} text */
function tag(text, kind = '') {
    return html('span', {class: `tag ${kind}`}, text);
}

/**
 * `choices` is a list of [value, text].
 * @param {string} id
 * @param {string} label
 * @param {string[][]} choices
 * @param {string} current
 * @param {(value: string) => void} onChoice
 */
function select(id, label, choices, current, onChoice) {
    const options =
        choices.map(([value, text]) => html('option', {value, selected: value === current}, text));
    return html('select',
        {id, 'aria-label': label, onchange: event => onChoice(event.target.value)}, options);
}

const colours = new Map();

/**
 * A name keeps its colour all over the page. Returns the name of a variable of the styles.
 * @param {string} family
 * @param {string} name
 */
function colourOf(family, name) {
    if (!colours.has(family)) colours.set(family, new Map());
    const given = colours.get(family);
    if (family === 'state' && name === 'other') return '--other';
    if (!given.has(name)) given.set(name, `--c${given.size % 10}`);
    return given.get(name);
}

/**
 * `entries` have a name and a colour.
 * @param {{name: string, colour: string}[]} entries
 */
function legend(entries) {
    return html('div', {class: 'legend'}, entries.map(({name,
        colour}) => html('span', {}, html('i', {style: `background:var(${colour})`}), name)));
}

/**
 * `facts` is a list of [name, value]; those with no value are left out.
 * @param {{clientX: number, clientY: number}} place
 * @param {string} title
 * @param {(string|false)[][]} facts
 */
function showTip({clientX, clientY}, title, facts) {
    const tip = document.getElementById('tip');
    const lines = facts.filter(fact => fact[1]).map(([name,
        value]) => html('div', {}, html('span', {}, name), html('b', {}, value)));
    tip.replaceChildren(html('strong', {}, title), ...lines);
    tip.hidden = false;
    const above = clientY + 14 + tip.offsetHeight > innerHeight;
    tip.style.left = Math.max(0, Math.min(clientX + 14, innerWidth - tip.offsetWidth - 20)) + 'px';
    tip.style.top = clientY + (above ? -14 - tip.offsetHeight : 14) + 'px';
}

function hideTip() {
    document.getElementById('tip').hidden = true;
}
