// Puts the page together, and keeps a live one current.

/** @type {PageData} */
const PAGE = JSON.parse(document.getElementById('data').textContent);
const RENEWAL_MS = 2000;
const LATE_MS = 4000;
const APPS_LISTED = 100;

/** @type {Session} */
const session = {
    drawing: 0
};

/**
 * Where the time axis begins at the earliest.
 * @param {Reply} status
 */
function oldestTime(status) {
    const starts = [status.time - status.uptime, ...Object.values(status.history?.since ?? {})];
    return status.since ?? least(starts, start => start);
}

/**
 * Adds the apps that have expired, and are in the history of the range.
 * @param {Reply} status
 * @param {Source} source
 * @param {TimeRange} range
 * @param {string} app
 */
async function withPastApps(status, source, range, app = '') {
    if (!source.isLive || range.keys().over) return status;
    const {rows} = await source.ask(
        'history', {apps: true, app, ...range.stepKeys(1), field: 'exited', limit: APPS_LISTED});
    /** @param {Row} past */
    const isKnown = past => status.rows.some(row => row.app === past.app && row.uid === past.uid);
    const all = [...status.rows, ...rows.filter(row => !isKnown(row))];
    return {...status, rows: all, total: Math.max(status.total, all.length)};
}

/**
 * All that the sections need to ask for their figures.
 * @param {Source} source
 * @returns {Promise<Context>}
 */
async function contextOf(source) {
    const present = await source.ask('status', {sort: '-series', limit: APPS_LISTED});
    const range = new TimeRange(chosen('range') || (source.isLive ? '' : 'total'),
        present.until ?? present.time, oldestTime(present));
    const status = await withPastApps(present, source, range);
    const name = chosen('app'), user = chosen('user');
    const named = name &&
        await withPastApps(
            await source.ask('status', {search: name, limit: 1000}), source, range, name);
    const apps = name ? named.rows.filter(row => row.app === name &&
                                (!user || [row.user, String(row.uid)].includes(user))) :
                        status.rows;
    const hasManyUsers = new Set(status.rows.map(row => row.uid)).size > 1;
    const isOne = name ? apps.length < 2 : status.total === 1;
    return {
        source,
        status,
        range,
        apps,
        // One name may be several users' apps. The overview then lets the reader choose.
        owner: !isOne   ? {user} :
            apps.length ? ownerOf(apps[0]) :
                          {app: name, user},
        baseline: baselineOf(source, range),
        appName: row => hasManyUsers ? `${row.app} (${row.user})` : row.app,
    };
}

/** @param {Context} context */
function emptyNotice({source, status, apps}) {
    const allApps = html('a', {href: linkToApp(null)}, 'Show all apps');
    if (chosen('app') && !apps.length)
        return warning(`There is no app "${chosen('app')}": the name is mistyped`,
            source.isLive && ', or the app has expired and only a longer range has it', '. ',
            allApps);
    if (status.total > 0) return null;
    return warning('Nothing has been measured.',
        source.isLive &&
            ' This page shows only the programs of the users named by "users" in [http] of statd.conf.');
}

function failureNotice() {
    return warning(`The daemon does not answer (${session.failure}). The page keeps trying.`);
}

/** @param {Context} context */
function noticesSection(context) {
    const {source, status, baseline} = context, omissions = source.isLive ? [] : source.omissions();
    const drops = Object.entries(status.dropped ?? {}).filter(([, count]) => count > 0);
    const stop = html('a', {href: linkTo({vs: ''})}, 'Stop comparing');
    return [
        session.failure && failureNotice(),
        String(source.scope ?? '') !== '' &&
            note(`Series are narrowed by ${decodeURIComponent(String(source.scope))}. `,
                html('a', {href: location.pathname + location.hash}, 'Show all')),
        emptyNotice(context),
        baseline ? html('p', {class: 'verdict'}, `Compared with ${baseline.name}. `, stop) :
                   chosen('vs') === 'file' &&
                warning(session.baselineFile ?
                        `${
                            session.baselineFile
                                .name} is neither a saved page nor a file of "statctl run --json". ` :
                        'Choose the file to compare with again. ',
                    stop),
        omissions.length > 0 &&
            warning(`This page keeps the busiest and the worst: ${
                omissions.join(', ')}. To see others, save one of fewer apps or patterns.`),
        drops.length > 0 &&
            warning('The daemon has dropped: ',
                drops.map(([cause, count]) => `${cause} ${formatNumber(count)}`).join(', ')),
        status.lost?.to > context.range.from &&
            warning(`The figures from ${formatSpan(status.lost.from, status.lost.to)} were lost.`),
        [...status.warnings ?? [], ...PAGE.replies?.['mmu/file']?.warnings ?? []].map(
            text => warning(text)),
    ];
}

/** @param {string} id @param {Content} children */
function show(id, children) {
    const element = document.getElementById(id);
    patchChildren(element, [...html('div', {}, children || null).childNodes]);
    element.classList.remove('outdated');
    drawPlots(element);
}

/**
 * @param {string} id
 * @param {(context: Context) => Promise<Content>|null} build
 * @param {Context} context
 * @param {number} drawing
 */
async function drawSection(id, build, context, drawing) {
    let children;
    try {
        children = await build(context);
    } catch (error) {
        if (error instanceof NoAnswer) throw error;
        if (!(error instanceof Refusal)) reportError(error);
        children = warning(error.message);
    }
    if (drawing === session.drawing) show(id, children);
}

/** @param {Context} context */
function drawFrame(context) {
    const root = document.documentElement;
    root.dataset.theme = chosen('theme');
    document.title = [chosenSeries()?.name, chosen('app'), PAGE.title, 'statd']
                         .filter(Boolean)
                         .map(visible)
                         .join(' \u2013 ');
    show('header', header(context));
    show('notices', noticesSection(context));
}

/**
 * The daemon is asked again only once it has had four times as long to rest as it took.
 * @param {number} tookMs
 */
function scheduleRenewal(tookMs) {
    const isDue = session.failure || (session.context.range.isLive && !chosen('held'));
    if (session.source.isLive && isDue && !document.hidden)
        session.timer =
            setTimeout(renew, session.failure ? RENEWAL_MS : Math.max(RENEWAL_MS, 4 * tookMs));
}

/** @param {number} drawing */
async function drawSections(drawing) {
    const context = await contextOf(session.source), isOfSeries = chosenSeries() !== null;
    const ofApps = {
        overview: overviewSection,
        pauses: pausesSection,
        states: threadsSection,
        metrics: metricsSection
    };
    if (drawing !== session.drawing) return context;
    if (!session.failure) drawFrame(context);
    await Promise.all([
        drawSection('series', isOfSeries ? seriesSection : () => null, context, drawing),
        ...Object.entries(ofApps).map(
            ([id, build]) => drawSection(id, isOfSeries ? () => null : build, context, drawing)),
    ]);
    return context;
}

/** @param {number} drawing */
function markLate(drawing) {
    if (drawing !== session.drawing || !session.context) return;
    session.isLate = true;
    show('header', header(session.context));
}

// Whatever goes wrong, the page says so and tries again: it never stands still and seems live.
async function render() {
    const drawing = ++session.drawing, start = performance.now();
    const lateTimer = setTimeout(() => markLate(drawing), LATE_MS);
    let context = session.context, failure = null;
    clearTimeout(session.timer);
    session.source.giveUp?.();
    document.body.setAttribute('aria-busy', 'true');
    try {
        context = await drawSections(drawing);
    } catch (error) {
        if (!(error instanceof NoAnswer || error instanceof Refusal)) reportError(error);
        failure = error.message;
    }
    clearTimeout(lateTimer);
    if (drawing !== session.drawing) return;
    Object.assign(session, {context, failure, isLate: false});
    if (context)
        drawFrame(context);
    else
        show('notices', failureNotice());
    document.body.removeAttribute('aria-busy');
    scheduleRenewal(performance.now() - start);
}

function renew() {
    session.source.renew?.();
    return render();
}

/** @param {HashChangeEvent} event */
function onViewChange({oldURL}) {
    const before = new URLSearchParams(new URL(oldURL).hash.slice(1));
    /** @param {string} name */
    const hasChanged = name => (before.get(name) ?? '') !== chosen(name);
    const isElsewhere = hasChanged('series') || hasChanged('app');
    hideTip();
    for (const section of document.querySelectorAll('section')) section.classList.add('outdated');
    (hasChanged('range') || (hasChanged('held') && !chosen('held')) ? renew() : render())
        .then(() => {
            if (chosen('sample') && hasChanged('sample'))
                document.getElementById('explain')?.scrollIntoView({block: 'nearest'});
            else if (isElsewhere)
                scrollTo(0, 0);
        });
}

// The app and user of the page's own URL become the view's, which the reader can change.
function start() {
    const scope = new URLSearchParams(
        PAGE.replies ? '' : location.search.replace(/match(\[\]|%5B%5D)=/gi, 'match='));
    const owner = Object.fromEntries(
        ['app', 'user'].filter(name => scope.has(name)).map(name => [name, scope.get(name)]));
    for (const name in owner) scope.delete(name);
    if (Object.keys(owner).length)
        history.replaceState(
            null, '', location.pathname + (String(scope) && `?${scope}`) + linkTo(owner));
    session.source = PAGE.replies ? new SavedSource(PAGE.replies) : new LiveSource(scope);
    if (PAGE.baseline) {
        session.baselineFile = {
            name: PAGE.baseline.name,
            source: new SavedSource(PAGE.baseline.replies)
        };
        if (!location.hash) history.replaceState(null, '', linkTo({vs: 'file'}));
    }
    addEventListener('hashchange', onViewChange);
    addEventListener('resize', () => drawPlots(document.body));
    addEventListener('scroll', hideTip);
    addEventListener('keydown', event => event.key === 'Escape' && closeMenus());
    addEventListener('pointerdown',
        event => event.target instanceof Element && !event.target.closest('.menu') && closeMenus());
    matchMedia('(prefers-color-scheme: dark)')
        .addEventListener('change', () => drawPlots(document.body));
    document.addEventListener(
        'visibilitychange', () => !document.hidden && !chosen('held') && renew());
    render();
}

start();
