// Puts the page together, and keeps a live one current.

const REFRESH_MS = 5000;

let report;
let failure = null;  // Why a live page could not be renewed.

function readReport(page) {
    const data = JSON.parse(page.getElementById('data').textContent);
    const rows = ['get', 'threads', 'types', 'mmu'].flatMap(key => data[key]?.rows ?? []);
    const history = new Map(data.history?.rows.map(row => [seriesKey(row), row.points]));
    report = {
        data,
        history,
        time: data.get?.time ?? data.history?.time ?? data.about.time,
        users: new Set(rows.map(row => row.user))
    };
    report.apps = [...new Set(rows.map(appName))];
}

function appName(row) {
    return report.users.size > 1 ? `${row.app} (${row.user})` : row.app;
}

function rowsOf(key) {
    return (report.data[key]?.rows ?? []).filter(row => !view.app || appName(row) === view.app);
}

function isLive() {
    return report.data.about.live && location.protocol.startsWith('http');
}

function warnings() {
    const {data} = report;
    const cut = {
        get: 'series',
        threads: 'threads',
        types: 'thread types',
        mmu: 'processes with pauses',
        history: 'plots over time'
    };
    const drops = Object.entries(data.status?.dropped ?? {}).filter(([, count]) => count > 0);
    return [
        failure &&
            `The daemon does not answer (${failure}). These figures are from ${
                formatClock(report.time)}.`,
        ...Object.keys(cut).map(key => data[key]?.cut &&
                `Only the first ${formatNumber(data[key].rows.length)} ${
                    cut[key]} are here. Select fewer, by app or by pattern.`),
        data.get?.stale > 0 &&
            `${
                formatCount(data.get.stale,
                    'writer')} stood in mid-write, so the newest writes may be missing.`,
        drops.length > 0 &&
            'The daemon has dropped: ' +
                drops.map(([cause, count]) => `${cause} ${formatNumber(count)}`).join(', '),
        ...data.status?.warnings ?? [],
        ...data.mmu?.warnings ?? [],
    ].filter(Boolean)
        .map(warning);
}

function toggleTheme() {
    const root = document.documentElement;
    const dark = getComputedStyle(root).colorScheme === 'dark';
    root.dataset.theme = dark ? 'light' : 'dark';
}

function controls() {
    const horizons = [...HORIZONS.keys()].map(horizon => html('button', {
        id: 'over-' + horizon,
        'aria-pressed': String(horizon === view.horizon),
        onclick: () => choose({horizon, zoom: null}),
    },
                                                  horizon));
    const apps = [['', 'All apps'], ...report.apps.map(app => [app, app])];
    const oninput = event => {
        view.filter = event.target.value;
        renderMain();
    };
    return html('nav', {},
        report.apps.length > 1 &&
            select('app', 'App', apps, view.app, app => choose({app, zoom: null})),
        report.data.get &&
            [
                html('input', {
                    id: 'filter',
                    type: 'search',
                    placeholder: 'Filter metrics',
                    'aria-label': 'Filter metrics',
                    value: view.filter,
                    oninput
                }),
                html('div', {class: 'choices', role: 'group', 'aria-label': 'Horizon'}, horizons),
            ],
        isLive() &&
            html('button', {id: 'live', onclick: () => choose({paused: !view.paused})},
                view.paused ? 'Resume' : 'Pause'),
        html('button', {
            id: 'theme',
            title: 'Light or dark',
            'aria-label': 'Light or dark',
            onclick: toggleTheme
        },
            '\u25d0'));
}

function renderHeader() {
    const {title, version} = report.data.about;
    const date = new Date(report.time * 1000).toISOString().slice(0, 19).replace('T', ' ') + ' UTC';
    document.title = `${visible(title)} \u2013 statd report`;
    document.getElementById('header').replaceChildren(
        html('div', {class: 'title'}, html('h1', {title}, title),
            html('small', {}, `statd ${version} \u00b7 ${date}`,
                isLive() && (view.paused ? ' \u00b7 paused' : ' \u00b7 live'))),
        controls());
}

function renderMain() {
    const filter = view.filter.trim().toLowerCase();
    const series = rowsOf('get').filter(row => seriesName(row).toLowerCase().includes(filter));
    // The pauses and states would push what a filter finds out of sight.
    const sections = [
        !filter && pausesSection(report.data.mmu, rowsOf('mmu')),
        !filter && statesSection(rowsOf('types'), rowsOf('threads')), distributionsSection(series),
        ratesSection(series), tablesSection(series)
    ].filter(Boolean);
    const nothing = filter ? 'No metric matches the filter.' :
                             'Nothing has been measured.' +
            (isLive() ? ' This page shows the users that the daemon\'s settings name in [http].' :
                        '');
    hideTip();
    document.getElementById('main').replaceChildren(
        ...warnings(), ...sections.length ? sections : [note(nothing)]);
    drawPlots();
}

function render() {
    const focused = document.activeElement?.id, top = scrollY;
    renderHeader();
    renderMain();
    scrollTo(scrollX, top);
    if (focused) document.getElementById(focused)?.focus({preventScroll: true});
}

// Drawing anew would close a menu, or take away the text being selected, typed or pointed at.
function readerIsBusy() {
    return document.querySelector('select:focus:hover, input:focus, .chosen, #tip:not([hidden])') ||
        !getSelection().isCollapsed;
}

async function refresh() {
    if (!view.paused && !document.hidden && !readerIsBusy()) {
        try {
            const response =
                await fetch(location.href, {signal: AbortSignal.timeout(6 * REFRESH_MS)});
            if (!response.ok) throw new Error(`status ${response.status}`);
            readReport(new DOMParser().parseFromString(await response.text(), 'text/html'));
            failure = null;
        } catch (error) {
            failure = error.message;
        }
        render();
    }
    setTimeout(refresh, REFRESH_MS);
}

readReport(document);
if (isLive()) {
    view.horizon = '1m';
    setTimeout(refresh, REFRESH_MS);
}
render();

let drawnWidth = innerWidth;
addEventListener('resize', () => {
    if (innerWidth !== drawnWidth) renderMain();
    drawnWidth = innerWidth;
});
