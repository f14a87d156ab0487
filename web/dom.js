// Builds elements. Text only ever becomes text nodes, so no name can be taken for markup.

// What the reader has chosen. It outlasts each drawing of the page.
const view = {
    horizon: 'total',
    app: '',
    filter: '',
    process: null,
    window: null,
    zoom: null,
    paused: false,
    sorts: new Map(),
    expanded: new Set(),
    colours: new Map(),
};

function choose(changes) {
    Object.assign(view, changes);
    render();
}

function fill(element, attributes, children) {
    for (const [name, value] of Object.entries(attributes)) {
        if (name.startsWith('on'))
            element.addEventListener(name.slice(2), value);
        else if (value !== false && value !== undefined && value !== null)
            element.setAttribute(name, value === true ? '' : value);
    }
    for (const child of children.flat(Infinity))
        if (child !== null && child !== undefined && child !== false)
            element.append(child instanceof Node ? child : visible(child));
    return element;
}

function html(tag, attributes = {}, ...children) {
    return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
    return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

function note(text) {
    return html('p', {class: 'note'}, text);
}

function warning(text) {
    return html('p', {class: 'warning'}, text);
}

function section(id, title, subtitle, ...children) {
    return html('section', {id}, html('h2', {}, title, html('small', {}, subtitle)), children);
}

function card(title, aside, ...children) {
    const heading = html('h3', {}, html('span', {title}, title), html('small', {}, aside));
    return html('div', {class: 'card'}, heading, children);
}

// `choices` is a list of [value, text].
function select(id, label, choices, current, onChoice) {
    const options =
        choices.map(([value, text]) => html('option', {selected: value === current}, text));
    const onchange = event => onChoice(choices[event.target.selectedIndex][0]);
    return html('select', {id, 'aria-label': label, onchange}, options);
}

// The first `count` items, until the reader asks for all, and the button that asks.
function abridge(key, items, count) {
    if (items.length <= count || view.expanded.has(key)) return [items, null];
    const onclick = () => choose({expanded: view.expanded.add(key)});
    return [
        items.slice(0, count),
        html('button', {class: 'more', onclick}, `Show all ${formatNumber(items.length)}`)
    ];
}

// The same name keeps its colour all over the page, and as a live page is renewed.
function colourOf(family, name) {
    if (!view.colours.has(family)) view.colours.set(family, new Map());
    const colours = view.colours.get(family);
    if (family === 'state' && name === 'other') return 'var(--other)';
    if (!colours.has(name)) colours.set(name, `var(--c${colours.size % 10})`);
    return colours.get(name);
}

// `entries` is a list of [colour, text].
function legend(entries) {
    return html('div', {class: 'legend'}, entries.map(([colour,
        text]) => html('span', {}, html('i', {style: `background:${colour}`}), text)));
}

// `facts` is a list of [name, value]; those with no value are left out.
function showTip(event, title, facts) {
    const tip = document.getElementById('tip');
    const lines = facts.filter(fact => fact[1]).map(([name,
        value]) => html('div', {}, html('span', {}, name), html('b', {}, value)));
    tip.replaceChildren(html('strong', {}, title), ...lines);
    tip.hidden = false;
    const left = Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20);
    const above = event.clientY + 14 + tip.offsetHeight > innerHeight;
    tip.style.left = Math.max(0, left) + 'px';
    tip.style.top = event.clientY + (above ? -14 - tip.offsetHeight : 14) + 'px';
}

function hideTip() {
    document.getElementById('tip').hidden = true;
}
