// An app's pauses: its MMU, when it paused, the pauses in its worst window, and who stalled.

const USUAL_WINDOW = 100e6;
const LISTED_SECONDS_MAX = 90;
const KEPT_WINDOWS = [2e6, 5e6, 10e6, 20e6, 50e6, 100e6, 1e9];

/**
 * `row` may be a point too.
 * @param {Row|Figures} row
 * @param {number} ns
 */
function windowOf(row, ns) {
    return (row?.mmu ?? figuresOf(row).mmu)?.find(window => window.window_ns === ns);
}

/** @param {MmuWindow} window */
function worstMmu(window) {
    return least([window?.value, window?.thread_value], value => value);
}

/**
 * Every window that fits inside a pause is equally bad, so one of those would point anywhere.
 * @param {MmuWindow[]} curve
 */
function tellingWindow(curve) {
    const kept = curve.filter(window => KEPT_WINDOWS.includes(window.window_ns));
    return kept.find(window => window.window_ns >= 10e6 && window.value > 0) ?? kept.at(-1) ??
        curve.at(-1);
}

/**
 * In Unix seconds. A worst window has both clocks' times; the instants of a file are its own.
 * @param {Row} row
 * @param {number} ns
 */
function secondsOf(row, ns) {
    const window =
        figuresOf(row).mmu?.find(window => known(window.worst_at) && known(window.worst_time));
    return window ? window.worst_time + (ns - window.worst_at) / 1e9 : ns / 1e9;
}

/** @param {Row} row @param {MmuWindow} window */
function worstSpan(row, window) {
    const from =
        window?.worst_time ?? (known(window?.worst_at) ? secondsOf(row, window.worst_at) : null);
    return known(from) && window.value < 1 ? [from, from + window.window_ns / 1e9] : null;
}

/**
 * The thread that stalled most need not be the one with the worst window.
 * @param {Row} row
 * @param {MmuWindow} window
 */
function worstThreadName(row, window) {
    const thread = row.worst_thread;
    return thread && windowOf(thread, window.window_ns)?.value === window.thread_value ?
        threadName(thread) :
        'a thread';
}

/** @param {Reply} reply */
function listedPauses(reply) {
    return reply.rows.flatMap(row => (row.pause_list ?? []).map(pause => ({
        ...pause,
        pid: row.pid,
        isStall: known(pause.tid),
        from: secondsOf(row, pause.start),
        time: secondsOf(row, pause.end),
        value: pause.end - pause.start,
    })));
}

/**
 * A window that is longer than the app has lived says nothing about it.
 * @param {Row} row
 */
function curveOf(row) {
    const {mmu, seconds} = figuresOf(row);
    return (mmu ?? []).filter(
        each => known(each.value) && each.window_ns <= Math.max(seconds, 1) * 1e9);
}

/** @param {MmuWindow[]} curve @param {MmuWindow} window @param {Row} before */
function curveCard(curve, window, before) {
    /** @param {string} name @param {string} colour @param {'value'|'bmu'|'thread_value'} key */
    const line = (name, colour, key, windows = curve) => ({
        name,
        colour,
        steps: windows.map(each => ({from: each.window_ns, time: each.window_ns, value: each[key]}))
    });
    const lines = [line('MMU', '--c0', 'value')];
    if (curve.some(each => each.bmu !== each.value)) lines.push(line('BMU', '--c1', 'bmu'));
    if (curve.some(each => known(each.thread_value) && each.thread_value < each.value))
        lines.push(line('Worst thread', '--c4', 'thread_value'));
    if (before) lines.push(line('MMU of the baseline', '--other', 'value', curveOf(before)));
    const choices = curve.map(each => [String(each.window_ns), formatDuration(each.window_ns)]);
    /** @param {CanvasRenderingContext2D} canvas @param {Dygraph} graph */
    const paint = (canvas, graph) => {
        canvas.fillStyle = styleValue('--window');
        paintBox(canvas, graph, [window.window_ns / 1.08, window.window_ns * 1.08], [0, 1.03]);
    };
    return card('curve', 'MMU by length of window',
        select('window', 'Length of the window', choices, String(window.window_ns),
            ns => choose({window: ns})),
        plot({
            id: 'curve-plot',
            label: 'MMU by length of window',
            lines,
            format: formatPercent,
            brief: formatShare,
            top: 1.03,
            paint,
            onPick: ns => choose({window: ns})
        }),
        legend(lines));
}

/** @param {Context} context @param {MmuWindow} window */
async function courseCard({source, range, owner}, window) {
    const ns = KEPT_WINDOWS.find(ns => ns >= window.window_ns) ?? 1e9;
    const {rows} = await source.ask('mmu',
        {...owner, by: 'app', ...range.stepKeys(), windows: `[${ns}]`, field: 'mmu', limit: 1});
    /** @param {string} name @param {string} colour @param {'value'|'thread_value'} key */
    const line = (name, colour, key) =>
        ({name, colour, steps: stepsOf(rows[0]?.points, point => windowOf(point, ns)?.[key])});
    const lines = [line('MMU', '--c0', 'value')],
          threads = line('Worst thread', '--c4', 'thread_value');
    if (threads.steps.some((step, i) => known(step.value) && step.value < lines[0].steps[i].value))
        lines.push(threads);
    return rows.length > 0 &&
        card('mmu-course', `MMU in windows of ${formatDuration(ns)}`, 'drag to zoom', plot({
            id: 'mmu-plot',
            label: 'MMU over time',
            range,
            lines,
            format: formatPercent,
            brief: formatShare,
            top: 1.03
        }),
            legend(lines));
}

/**
 * The pauses of the processes that paused most in a time. Only the newest are on record one by one.
 * @param {Context} context
 * @param {number[]} span
 */
function askPauses({source, owner}, [from, to]) {
    return source.ask('mmu', {
        ...owner,
        by: 'process',
        over: 'total',
        pauses: true,
        pauses_since: from,
        pauses_until: to,
        windows: `[${USUAL_WINDOW}]`,
        sort: '-listed_ns',
        limit: source.isLive ? 3 : 100
    });
}

/**
 * Bars for the longest of each step, and over them single pauses where there are few enough.
 * @param {Context} context
 * @param {Row[]} phases
 * @param {Row[]} worst
 * @param {number[]} span
 */
async function timelineCard(context, phases, worst, span) {
    const {source, range} = context, drawn = phases.slice(0, 4);
    const [lists, histories] = await Promise.all([
        !source.isLive || range.to - range.from <= LISTED_SECONDS_MAX ?
            askPauses(context, [range.from, range.to]) :
            {rows: [], total: 0},
        Promise.all(drawn.map(row => historyOf(source, row, {...range.stepKeys(), field: 'max'}))),
    ]);
    const listed =
        listedPauses(lists).filter(pause => pause.time >= range.from && pause.from <= range.to);
    const omitted = histories.some(Boolean) ? 0 : sumOf(lists.rows, row => row.pauses_omitted);
    const lines = drawn.map((row, i) => ({
        name: seriesName(row),
        colour: colourOf('phase', row.name),
        steps: stepsOf(histories[i], point => point.max)
    }));
    const hasEach = !source.isLive && lists.total > 0 && source.omissions().length === 0 &&
        !sumOf(lists.rows, row => row.pauses_omitted);
    const bars = hasEach ?
        [] :
        sortedBy(lines.flatMap(({colour, steps}) => steps.map(step => ({...step, colour})))
                     .filter(bar => known(bar.value)),
            '-value');
    const names =
        new Set([...listed.map(pause => pause.phase ?? 'pause'), ...drawn.map(row => row.name)]);
    /** @param {CanvasRenderingContext2D} canvas @param {Dygraph} graph */
    const paint = (canvas, graph) => {
        const styles = new Map([
            ...names
        ].map(name => colourOf('phase',
                  name)).map(colour => [colour, styleValue(colour)]));
        const margin = (range.to - range.from) / 300;  // To show beside the pauses that fill it.
        canvas.fillStyle = styleValue('--window');
        if (span && span[1] >= range.from && span[0] <= range.to)
            paintBox(canvas, graph, [span[0] - margin, span[1] + margin], graph.yAxisRange());
        canvas.globalAlpha = listed.length ? 0.25 : 0.7;
        for (const {from, time, value, colour} of bars) {
            canvas.fillStyle = styles.get(colour);
            paintBox(canvas, graph, [from, time - (time - from) / 10], [0, value]);
        }
        canvas.globalAlpha = 1;
        for (const pause of listed) {
            canvas.fillStyle = styles.get(colourOf('phase', pause.phase ?? 'pause'));
            paintBox(canvas, graph, [pause.from, pause.time], [0, pause.value]);
        }
    };
    /** @param {number} time */
    const describe = time => {
        const reach = (range.to - range.from) / 200;
        const [pause] = sortedBy(
            listed.filter(pause => pause.from - reach <= time && time <= pause.time + reach),
            '-value');
        return pause ?
            [
                [pause.phase ?? 'pause', formatDuration(pause.value)],
                ['From', formatTime(pause.from, 3)]
            ] :
            [];
    };
    return card('timeline', 'Pauses and stalls',
        [
            bars.length > 0 && 'wide bars are the longest of each step; ',
            worst.length ? 'click a dot to see why' : 'drag to zoom'
        ],
        plot({
            id: 'timeline-plot',
            label: 'Length of pauses over time',
            range,
            lines: lines.length ? lines : [{name: '', colour: '--c0', steps: []}],
            format: formatDuration,
            isPainted: true,
            extent: [greatest(listed, pause => pause.value)],
            paint,
            describe,
            dots: worst.map(dotOf)
        }),
        legend([
            ...[...names].slice(0, 12).map(name => ({name, colour: colourOf('phase', name)})),
            span && {name: 'the worst window', colour: '--window'}
        ].filter(Boolean)),
        omitted > 0 &&
            note(`Counted, but not drawn one by one: ${formatCount(omitted, 'pause')}.`));
}

/**
 * From the processes' lists of their newest pauses, or else from the worst samples.
 * @param {Context} context
 * @param {Row[]} phases
 * @param {number[]} span
 * @returns {Promise<Pause[]>}
 */
async function pausesWithin(context, phases, [from, to]) {
    /** @param {Pause} pause */
    const isWithin = pause => pause.time > from && pause.from < to && !pause.isStall;
    const {source, owner} = context, reply = await askPauses(context, [from, to]);
    const listed = listedPauses(reply).filter(isWithin),
          stops = phases.filter(row => row.phase_kind === 'pause');
    if (listed.length || !stops.length) return listed;
    const {rows} = await source.ask('worst', {
        ...owner,
        match: stops.map(row => patternOf(row)),
        since: from - 1,
        until: to + 60,
        limit: 50
    });
    return rows.map(row => ({...row, phase: row.name, from: row.time - row.value / 1e9}))
        .filter(isWithin);
}

/**
 * @param {Context} context
 * @param {Row[]} phases
 * @param {MmuWindow} window
 * @param {number[]} span
 */
async function worstWindowCard(context, phases, window, span) {
    const title = `The worst ${formatDuration(window.window_ns)}`;
    const facts = [
        `${formatDuration((1 - window.value) * window.window_ns)} paused`,
        `from ${formatTime(span[0], 3)}`, window.worst_phase && `mostly ${window.worst_phase}`
    ].filter(Boolean).join(', ');
    const isOpen = chosen('pauses');
    const toggle =
        html('a', {class: 'button', id: 'show-pauses', href: linkTo({pauses: isOpen ? '' : 1})},
            isOpen ? 'Hide its pauses' : 'Show its pauses');
    if (!isOpen) return card('worst-window', title, [facts, toggle]);
    const pauses = await pausesWithin(context, phases, span),
          hasManyProcesses = new Set(pauses.map(pause => pause.pid)).size > 1;
    const isWhole =
        sumOf(pauses, pause => pause.value) >= 0.99 * (1 - window.value) * window.window_ns;
    const bars = sortedBy(sortedBy(pauses, '-value').slice(0, 40), 'from').map(pause => {
        const series = pause.name ? pause : phases.find(row => row.name === pause.phase);
        return {
            name: pause.phase ?? 'pause',
            detail: formatTime(pause.from, 3) + (hasManyProcesses ? `, pid ${pause.pid}` : ''),
            colour: colourOf('phase', pause.phase ?? 'pause'),
            spans: [{start: (pause.from - span[0]) * 1e9, ns: pause.value}],
            href: series && linkToSeries(series, pause)
        };
    });
    return card('worst-window', title, [facts, toggle], waterfall(bars, window.window_ns),
        !isWhole && note('Not all of its pauses are on record one by one.'),
        pauses.length > bars.length &&
            note(
                `These are the longest ${bars.length} of ${formatCount(pauses.length, 'pause')}.`));
}

/**
 * The longest comes from the phases' own figures, and never from a list that may be cut.
 * @param {string} name
 * @param {Row[]} phases
 * @param {Row[]} worst
 * @param {Row} before
 */
function longestTile(name, phases, worst, before) {
    const [phase] = phases, ns = figuresOf(phase).max;
    const sample = worst.find(row => row.value === ns && seriesKey(row) === seriesKey(phase));
    const inner = sample?.parts?.filter(part => part.name.startsWith(phase.name + '.'));
    const filler =
        inner && timeSpent({...sample, parts: inner}).find(part => part.name && part.ns > ns / 2);
    return known(ns) &&
        tile(name, comparedFigure('max', phase, before),
            [
                sample && `at ${formatTime(sample.time - ns / 1e9)}, `,
                filler ? `mostly ${filler.name}` : phase.name
            ],
            linkToSeries(phase, sample));
}

/** @param {Row} row @param {Row} before @param {Content} longest */
function pauseTiles(row, before, longest) {
    const {pauses, paused_ns, seconds, longest: inFile} = figuresOf(row), old = figuresOf(before);
    const usual = windowOf(row, USUAL_WINDOW);
    /** @param {MmuWindow} window */
    const mmuTile = window => tile(`MMU ${formatDuration(window.window_ns)}`,
        [
            formatMmu(window.value, window.exact),
            before && wasText(formatPercent(windowOf(before, window.window_ns)?.value))
        ],
        window.worst_phase, window.value < 1 && linkTo({window: window.window_ns, pauses: 1}));
    return html('div', {class: 'tiles'},
        tile('Pauses',
            [
                formatNumber(pauses),
                before && wasText(formatNumber(old.pauses), changeText(pauses, old.pauses))
            ],
            known(seconds) && `in ${formatDuration(seconds * 1e9)}`),
        tile('Paused',
            [
                formatDuration(paused_ns),
                before &&
                    wasText(formatDuration(old.paused_ns), changeText(paused_ns, old.paused_ns))
            ],
            ''),
        inFile?.length > 0 ?
            tile('Longest', formatDuration(inFile[0].ns),
                [`at ${formatTime(secondsOf(row, inFile[0].start), 3)} `, inFile[0].phase]) :
            longest,
        curveOf(row).filter(window => [10e6, 100e6, 1e9].includes(window.window_ns)).map(mmuTile),
        known(usual?.thread_value) && usual.thread_value < usual.value - 0.001 &&
            tile('Worst thread', formatMmu(usual.thread_value, usual.thread_exact),
                `MMU 100 ms of ${worstThreadName(row, usual)}`));
}

/** @param {Context} context @param {string} by */
async function ownersCard({source, range, owner}, by) {
    const id = by === 'thread' ? 'stalled' : 'processes',
          usual = by === 'thread' ? '-stalled_ns' : 'mmu';
    const search = by === 'thread' ? chosen('threads') : '';
    const reply = await source.ask('mmu', {
        ...owner,
        by,
        ...range.threadKeys(),
        windows: '[10000000,100000000,1000000000]',
        search,
        ...pageKeys(id, usual)
    });
    /** @param {number} ns */
    const mmu = ns => column(`MMU ${formatDuration(ns)}`,
        row => formatMmu(windowOf(row, ns)?.value, windowOf(row, ns)?.exact),
        ns === USUAL_WINDOW ? 'mmu' : null);
    /** @param {string} title @param {string} name */
    const duration = (title, name) =>
        column(title, row => formatDuration(figuresOf(row)[name]), name);
    return reply.total > (by === 'thread' ? 0 : 1) &&
        card(id, by === 'thread' ? 'Stalled threads' : 'Processes', coverageOf(reply.rows[0]),
            table(id, usual,
                [
                    nameColumn(by === 'thread' ? 'Thread' : 'Process',
                        row => [by === 'thread' ? threadName(row) : `pid ${row.pid}`,
                            endedTag(row)]),
                    by === 'thread' && duration('Time stalled', 'stalled_ns'),
                    duration(by === 'thread' ? 'With pauses' : 'Paused', 'paused_ns'),
                    column('Times', row => formatNumber(figuresOf(row).pauses), 'pauses'),
                    mmu(10e6),
                    mmu(100e6),
                    mmu(1e9),
                ],
                reply));
}

/** @param {Context} context */
async function pausesSection(context) {
    const {source, range, owner} = context, keys = {...owner, ...range.keys()};
    if (!owner.app || chosen('filter')) return null;
    /** @param {string} phase_kind */
    const longestKeys = phase_kind =>
        ({...owner, kind: 'phase', phase_kind, sort: '-max', limit: 8});
    /** @param {string} kind */
    const longestOf = kind =>
        source.ask('get', {...keys, ...longestKeys(kind)}).then(reply => reply.rows);
    const [reply, pauses, stalls] = await Promise.all([
        source.ask('mmu',
            {...keys, by: 'app', windows: keys.over && JSON.stringify(PAGE.windows), limit: 1}),
        longestOf('pause'), longestOf('stall')
    ]);
    const [row] = reply.rows, phases = [...pauses, ...stalls];
    if (!row) return null;
    const curve = curveOf(row);
    const [[before], [pauseBefore], [stallBefore]] = await Promise.all([
        askBaseline(context, 'mmu', {...owner, by: 'app', limit: 1}),
        ...['pause', 'stall'].map(kind => askBaseline(context, 'get', longestKeys(kind))),
    ]);
    const window = curve.find(each => String(each.window_ns) === chosen('window')) ??
        tellingWindow(curve),
          span = worstSpan(row, window);
    /** @param {Row[]} rows @param {Keys} more @returns {Promise<Row[]>} */
    const askWorst = async (rows, more) => rows.length ?
        source.ask('worst', {...keys, match: rows.map(each => patternOf(each)), ...more})
            .then(reply => reply.rows) :
        [];
    const [worst, longestPause, longestStall] = await Promise.all([
        askWorst(phases, {limit: 12}),
        ...[pauses, stalls].map(rows => askWorst(rows.slice(0, 1), {limit: 1, explain: true}))
    ]);
    const [course, timeline, worstWindow, threads, processes] = await Promise.all([
        window && courseCard(context, window),
        timelineCard(context, phases, worst, span),
        span && worstWindowCard(context, phases, window, span),
        stalls.length > 0 && ownersCard(context, 'thread'),
        ownersCard(context, 'process'),
    ]);
    return [
        heading('Pauses', coverageOf(row)),
        pauseTiles(row, before,
            [
                longestTile('Longest', pauses, longestPause, pauseBefore),
                longestTile('Longest stall', stalls, longestStall, stallBefore)
            ]),
        (row.open_pauses ?? [])
            .filter(pause => pause.age_ns >= OPEN_CONCERN_NS)
            .slice(0, 3)
            .map(
                pause => warning(`${pause.phase} began ${formatDuration(pause.age_ns)} ago in pid ${
                    pause.pid}, ${threadName(pause)}, and has not ended.`)),
        curve.some(each => each.exact === false) &&
            note(
                'Figures marked ~ are not exact: pauses that could matter were lost, late, disabled or no longer on record.'),
        html('div', {id: 'pause-plots', class: 'cards'}, window && curveCard(curve, window, before),
            course),
        timeline,
        worstWindow,
        threads,
        processes,
    ];
}
