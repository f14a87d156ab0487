// The header: whether the figures are current, and the choice of app, filter, range and baseline.

/** @param {Context} context */
function freshness({source, range, status}) {
    const time = `${formatTime(status.time)} ${formatZone(status.time)}`;
    if (!source.isLive) return ['saved', isDate(status.time) ? `Saved at ${time}` : 'From a file'];
    if (session.failure) return ['down', `No answer from the daemon; figures from ${time}`];
    if (session.isLate) return ['held', `Waiting for the daemon; figures from ${time}`];
    if (!range.isLive) return ['held', `Fixed range; times in ${formatZone(range.to)}`];
    return chosen('held') ? ['held', `Held since ${time}`] : ['live', `Live, ${time}`];
}

/**
 * A field, so that any app can be typed, with the first apps as its suggestions.
 * @param {Context} context
 */
function appField({status, owner}) {
    const names = [...new Set(status.rows.map(row => row.app))].sort();
    /** @param {FieldEvent} event */
    const onchange = event => location.assign(linkToApp({app: event.target.value.trim()}));
    /** @param {FieldEvent} event */
    const oninput = event =>
        (!event.target.value || (!event.inputType && names.includes(event.target.value))) &&
        onchange(event);
    return [
        html('input', {
            id: 'app',
            type: 'search',
            list: 'app-names',
            placeholder: 'All apps',
            'aria-label': 'App',
            value: chosen('app') || (names.length === 1 ? owner.app : ''),
            onchange,
            oninput
        }),
        html('datalist', {id: 'app-names'}, names.map(value => html('option', {value}))),
    ];
}

/** @param {string} id @param {string} title @param {...Content} children */
function menu(id, title, ...children) {
    return html('details', {id, class: 'menu'}, html('summary', {class: 'button'}, title),
        html('div', {}, children));
}

function closeMenus() {
    for (const element of document.querySelectorAll('.menu[open]')) element.removeAttribute('open');
}

/** @param {TimeRange} range */
function rangeMenu(range) {
    /** @param {string} name @param {number} time */
    const field = (name, time) => html('label', {}, name, html('input', {
        name,
        type: 'datetime-local',
        step: 1,
        required: true,
        value: `${formatDate(time)}T${formatClock(time)}`
    }));
    /** @param {SubmitEvent&{target: HTMLFormElement}} event */
    const onsubmit = event => {
        const [from, to] = ['From',
            'To'].map(name => new Date(event.target[name].value).getTime() /
                         1000).sort((a, b) => a - b);
        event.preventDefault();
        closeMenus();
        choose({range: rangeText(from, Math.max(to, from + 1))});
    };
    return menu('range-menu', range.isLive ? 'Range\u2026' : String(range),
        html('form', {onsubmit}, field('From', range.from), field('To', range.to),
            html('button', {}, 'Show')));
}

/** @param {Context} context */
function rangeControls({source, range}) {
    /** @param {string} id @param {string} label @param {string} text @param {Keys} changes */
    const link = (id, label, text, changes, isCurrent = false) => html('a', {
        id,
        class: 'button',
        href: linkTo(changes),
        'aria-label': label,
        title: label,
        'aria-current': isCurrent && 'true'
    },
        text);
    const names = source.isLive ? [...LIVE_RANGES.keys()] : ['total'];
    return [
        html('div', {class: 'choices', role: 'group', 'aria-label': 'Range'},
            names.map(name => link(`range-${name}`, null, name === 'total' ? 'All' : name,
                          {range: name, held: ''}, name === range.name))),
        html('div', {class: 'choices'},
            link('earlier', 'Earlier', '\u2039', {range: range.changed(1, -0.5)}),
            link('zoom-out', 'Zoom out', '\u2212', {range: range.changed(3, 0)}),
            link('later', 'Later', '\u203a', {range: range.changed(1, 0.5)})),
        isDate(range.from) && rangeMenu(range),
        source.isLive && range.isLive &&
            link('hold', null, chosen('held') ? 'Resume' : 'Hold', {held: chosen('held') ? '' : 1}),
    ];
}

/** @param {File} file */
async function loadBaseline(file) {
    const replies = repliesIn(await file.text());
    session.baselineFile = {name: file.name, source: replies && new SavedSource(replies)};
    closeMenus();
    choose({vs: 'file'});
    render();
}

/** @param {Context} context */
function compareMenu({range}) {
    const length = range.to - range.from;
    /** @param {string} id @param {string} text @param {string} vs */
    const link = (id, text, vs) => html('a', {id, href: linkTo({vs}), onclick: closeMenus}, text);
    return menu('compare', 'Compare\u2026', link('vs-before', 'With the range before', 'before'),
        link('vs-yesterday', 'With a day earlier', 'day'),
        link('vs-this', 'Keep this range as the baseline', rangeText(range.to - length, range.to)),
        html('label', {}, 'With a saved page or run', html('input', {
            id: 'vs-file',
            type: 'file',
            accept: '.html,.json',
            onchange: event => loadBaseline(event.target.files[0])
        })));
}

function toggleTheme() {
    chooseInPlace({
        theme: getComputedStyle(document.documentElement).colorScheme === 'dark' ? 'light' : 'dark'
    });
}

/** @param {Context} context */
function header(context) {
    const [state, words] = freshness(context),
                  hasSeries = context.source.isLive || PAGE.replies.get;
    const filter = html('input', {
        id: 'filter',
        type: 'search',
        placeholder: 'Filter: text, gc.* or req{op=get}',
        'aria-label': 'Filter metrics',
        value: chosen('filter'),
        oninput: event => chooseInPlace({filter: event.target.value, series: '', sample: ''})
    });
    return [
        html('div', {id: 'top', class: 'row'},
            html('h1', {}, html('a', {href: linkToApp(null)}, PAGE.title)),
            html('span', {id: 'freshness', class: state}, words),
            hasSeries && [appField(context), filter],
            html('button', {
                id: 'theme',
                title: 'Light or dark',
                'aria-label': 'Light or dark',
                onclick: toggleTheme
            },
                '\u25d0')),
        html('nav', {id: 'time', class: 'row'}, rangeControls(context),
            hasSeries && compareMenu(context)),
    ];
}
