// Where an app's threads spent their time: over time, by type, and thread by thread.

const STATE_COLUMNS = 8;

/** @param {Figures} figures */
function statesOf(figures) {
    return new Map(Object.entries(figures.counters ?? {}));
}

/**
 * By the time spent in them, with "other" last.
 * @param {Figures[]} allFigures
 */
function stateNames(allFigures) {
    const times = new Map();
    for (const figures of allFigures)
        for (const [name, state] of statesOf(figures))
            times.set(name, (times.get(name) ?? 0) + state.ns);
    /** @param {string} name */
    const last = name => Number(name === 'other');
    return [...times.keys()]
        .filter(name => times.get(name) > 0)
        .sort((a, b) => last(a) - last(b) || times.get(b) - times.get(a));
}

/** @param {Row} row @param {string[]} names */
function stateBar(row, names) {
    const states = statesOf(figuresOf(row));
    return html(
        'div', {class: 'bar'}, names.filter(name => states.get(name)?.share > 0).map(name => {
            const {ns, entries, share} = states.get(name);
            const facts = [
                ['Share', formatPercent(share)], ['Time', formatDuration(ns)],
                ['Entries', formatNumber(entries)],
                ['Each', entries > 0 && formatDuration(ns / entries)]
            ];
            return html('div', {
                style: `width:${share * 100}%;background:var(${colourOf('state', name)})`,
                onpointermove: event => showTip(event, name, facts),
                onpointerleave: hideTip
            });
        }));
}

/**
 * `before` has the baseline's rows by type.
 * @param {string} id
 * @param {string} usualSort
 * @param {Reply} reply
 * @param {Column[]} ownColumns
 * @param {Row[]} before
 */
function stateTable(id, usualSort, reply, ownColumns, before) {
    /** @param {Row} row @param {string} name */
    const share = (row, name) => formatPercent(statesOf(figuresOf(row)).get(name)?.share);
    /** @param {Row} row @param {string} name */
    const compared = (row, name) => [share(row, name),
        before.filter(old => old.type === row.type).map(old => wasText(share(old, name)))];
    const names = stateNames(reply.rows.map(figuresOf)),
          sorted = sortOf(id, '').match(/state:(.*)/s)?.[1];
    const shown = new Set([...names.slice(0, STATE_COLUMNS), ...sorted ? [sorted] : []]);
    return table(id, usualSort,
        [
            ...ownColumns,
            {title: 'Time', show: row => stateBar(row, names)},
            ...[...shown].map(name => column(name, row => compared(row, name), 'state:' + name)),
        ],
        reply);
}

/** @param {TimeRange} range @param {Figures[]} points */
function statesCourseCard(range, points) {
    const lines = stateNames(points).slice(0, 16).map(name => ({
        name,
        colour: colourOf('state', name),
        steps: stepsOf(points, point => statesOf(point).get(name)?.share ?? 0)
    }));
    return lines.length > 0 &&
        card('states-course', 'Share of all threads\' time', 'drag to zoom', plot({
            id: 'states-plot',
            label: 'Thread states over time',
            range,
            lines,
            stacked: true,
            top: 1.001,
            format: formatPercent,
            brief: formatShare,
            height: 140
        }),
            legend(lines));
}

/** @param {Context} context */
async function threadsSection(context) {
    const {source, range, owner} = context;
    if (!owner.app || chosen('filter')) return null;
    const search = chosen('threads'), keys = {...owner, no_zeros: true};
    const [types, threads, course, before] = await Promise.all([
        source.ask('states',
            {...keys, by: 'type', ...range.typeKeys(), ...pageKeys('types', '-thread_seconds')}),
        source.ask('states', {
            ...keys,
            by: 'thread',
            ...range.threadKeys(),
            search,
            ...pageKeys('threads', '-cpu_ns')
        }),
        source.ask(
            'states', {...keys, by: 'app', ...range.stepKeys(60), field: 'counters', limit: 1}),
        askBaseline(context, 'states', {...keys, by: 'type', sort: '-thread_seconds'}),
    ]);
    if (!types.total && !threads.total && !search) return null;
    /** @param {string} title @param {string} name */
    const kernel = (title, name) =>
        column(title, row => formatDuration(figuresOf(row)[name]), name);
    const field = html('input', {
        id: 'find-thread',
        type: 'search',
        placeholder: 'Name, tid or pid',
        'aria-label': 'Find threads',
        value: search,
        oninput: event => chooseInPlace({threads: event.target.value})
    });
    return [
        heading('Thread states'),
        statesCourseCard(range, course.rows[0]?.points ?? []),
        types.total > 0 &&
            card('types', 'By type', coverageOf(types.rows[0]),
                stateTable('types', '-thread_seconds', types,
                    [
                        nameColumn('Type', row => [row.type || 'untyped', endedTag(row)]),
                        types.rows.some(row => known(row.threads)) &&
                            column('Threads', row => formatNumber(row.threads), 'threads'),
                    ],
                    before)),
        card('threads', 'By thread',
            [threads.rows.length > 0 && coverageOf(threads.rows[0]), field],
            stateTable('threads', '-cpu_ns', threads,
                [
                    nameColumn('Thread',
                        row => [threadName(row), row.group && tag(row.group), endedTag(row)]),
                    column('Pid', row => row.pid, 'pid'),
                    kernel('On a CPU', 'cpu_ns'),
                    kernel('Waiting for one', 'cpu_wait_ns'),
                ],
                [])),
    ];
}
