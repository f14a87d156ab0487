// The overview: which app is worst off, and why.

const MMU_CONCERN = 0.9;  // In windows of 100 ms.
const OPEN_CONCERN_NS = 1e9;

/**
 * What is wrong with an app, the gravest first.
 * @param {AppSurvey} app
 */
function reasonsOf({mmu, open, crashed, dropped}) {
    const window = windowOf(mmu, USUAL_WINDOW);
    /** @type {AppSurvey['reasons']} */
    const reasons = [];
    /** @param {number} weight @param {string} text @param {string} href */
    const add = (weight, text, href = null) => reasons.push({weight, text, href});
    const pause = mmu?.open_pauses?.find(pause => pause.age_ns >= OPEN_CONCERN_NS);
    if (pause) add(4, `${pause.phase} has lasted ${formatDuration(pause.age_ns)}, and not ended`);
    if (crashed > 0) add(3, `${formatNumber(crashed)} ${crashed === 1 ? 'crash' : 'crashes'}`);
    if (known(window?.value) && window.value < MMU_CONCERN)
        add(3 - 2 * window.value,
            `MMU ${formatMmu(window.value, window.exact)} in 100 ms` +
                (window.worst_phase ? `, mostly ${window.worst_phase}` : ''));
    if (known(window?.thread_value) &&
        window.thread_value < Math.min(window.value - 0.01, MMU_CONCERN))
        add(2 - window.thread_value,
            `${worstThreadName(mmu, window)} stalled: MMU ${
                formatMmu(window.thread_value, window.thread_exact)} in 100 ms`);
    // A phase that often takes so long is no concern.
    if (open?.oldest_open_ns > Math.max(OPEN_CONCERN_NS, 2 * (figuresOf(open).p99 ?? 0)) &&
        open.name !== pause?.phase)
        add(1.5, `${seriesName(open)} has been open for ${formatDuration(open.oldest_open_ns)}`,
            linkToSeries(open));
    if (dropped > 0) add(1, `${formatNumber(dropped)} dropped`);
    return reasons.sort((a, b) => b.weight - a.weight);
}

/**
 * Each request brings the apps that are worst in one way, so none of those is missed.
 * @param {Context} context
 */
async function surveyApps({source, range, owner, status}) {
    /** @param {string} op @param {Keys} keys */
    const ask = (op, keys) => source.ask(op, {...owner, ...keys}).then(reply => reply.rows);
    /** @param {string} sort */
    const counts = sort => ask('history',
        {apps: true, ...range.stepKeys(2), sort, limit: 20, field: ['crashed', 'dropped']});
    const [mmus, opens, crashes, drops] = await Promise.all([
        ask('mmu', {by: 'app', ...range.keys(), sort: 'mmu', limit: 15}),
        range.isLive ?
            ask('get', {kind: 'phase', ...range.keys(), sort: '-oldest_open_ns', limit: 15}) :
            [],
        counts('-crashed'),
        counts('-dropped'),
    ]);
    const apps = new Map();
    /** @param {Row} row */
    const appOf = row => {
        const key = `${row.uid} ${row.app}`;
        return apps.get(key) ??
            apps.set(key, {app: row.app, user: row.user, uid: row.uid, alive: row.alive}).get(key);
    };
    for (const row of status.rows.filter(row => !owner.app || row.app === owner.app))
        Object.assign(appOf(row), {alive: row.alive, processes: row.processes, series: row.series});
    for (const row of mmus) appOf(row).mmu = row;
    for (const row of opens) appOf(row).open ??= row;
    for (const row of [...crashes, ...drops])
        Object.assign(
            appOf(row), {crashed: sortFigure(row, 'crashed'), dropped: sortFigure(row, 'dropped')});
    const all = [...apps.values()].map(app => ({...app, reasons: reasonsOf(app)}));
    return sortedBy(all.map(app => ({...app, weight: app.reasons[0]?.weight ?? 0})), '-weight');
}

/** @param {AppSurvey} app */
function reasonList(app) {
    return app.reasons.map(
        ({text, href}, i) => [i > 0 && '; ', href ? html('a', {href}, text) : text]);
}

/** @param {Context} context */
async function overviewSection(context) {
    if (chosen('filter')) return null;
    const apps = await surveyApps(context), [worst] = apps;
    /** @param {AppSurvey} app */
    const nameOf = app => html('a', {href: linkToApp(app)}, context.appName(app));
    if (context.owner.app)
        return worst?.reasons.length > 0 &&
            html('p', {class: 'verdict alarm'}, reasonList(worst), '.');
    /** @param {AppSurvey} app */
    const window = app => windowOf(app.mmu, USUAL_WINDOW), start = pageOf('apps') * PAGE_ROWS;
    return apps.length > 0 && [
        heading('Apps', 'the worst off first'),
        worst.reasons.length > 0 ?
            html('p', {class: 'verdict alarm'}, nameOf(worst), ' is worst off: ', reasonList(worst),
                '.') :
            html('p', {class: 'verdict'},
                'No app has long pauses, stalled threads, stuck phases, crashes or drops in this range.'),
        html('div', {class: 'card'},
            table('apps', '',
                [
                    nameColumn('App', app => [nameOf(app), endedTag(app)]),
                    column('MMU 100 ms', app => formatMmu(window(app)?.value, window(app)?.exact)),
                    column('Worst thread',
                        app => formatMmu(window(app)?.thread_value, window(app)?.thread_exact)),
                    column('Processes', app => formatNumber(app.processes)),
                    column('Series', app => formatNumber(app.series)),
                    {title: 'What is wrong', show: reasonList, isText: true},
                ],
                {rows: apps.slice(start, start + PAGE_ROWS), total: apps.length})),
        context.status.total > context.status.rows.length &&
            note(`Of ${
                formatNumber(
                    context.status
                        .total)} apps, these are the worst and the largest. Type any other's name above.`),
    ];
}
