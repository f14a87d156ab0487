// Where the threads' time went: a stacked bar for each type of thread, and for each thread.

const STATE_BARS = 24;

function threadName(row) {
    const name =
        row.type ? [row.type, row.id].filter(part => (part ?? '') !== '').join(' ') : row.thread;
    return [name, known(row.tid) && `tid ${row.tid}`].filter(Boolean).join(' \u00b7 ');
}

function typeName(row) {
    return (row.type || 'untyped') + (row.threads > 1 ? ` \u00d7 ${row.threads}` : '');
}

// nameOf(), after the row's owner if these rows have several.
function withOwner(rows, nameOf) {
    const processes = new Set(rows.map(processName)), apps = new Set(rows.map(appName));
    const ownerOf = processes.size > apps.size ? processName : appName;
    return row => processes.size > 1 ? `${ownerOf(row)} \u00b7 ${nameOf(row)}` : nameOf(row);
}

function statesOf(row, horizon) {
    return new Map(Object.entries(row.over?.[horizon]?.counters ?? {}));
}

// By the time spent in them, with "other" last.
function stateNames(rows, horizon) {
    const times = new Map();
    for (const row of rows)
        for (const [name, state] of statesOf(row, horizon))
            times.set(name, (times.get(name) ?? 0) + state.ns);
    return [...times.keys()]
        .filter(name => times.get(name) > 0)
        .sort((a, b) => (a === 'other') - (b === 'other') || times.get(b) - times.get(a));
}

function stateBar(row, title, horizon, names) {
    const states = statesOf(row, horizon);
    const parts = names.filter(name => states.get(name)?.share > 0).map(name => {
        const {ns, entries, share} = states.get(name);
        const facts = [
            ['Share', formatPercent(share)], ['Time', formatDuration(ns)],
            ['Entries', formatNumber(entries)],
            ['Each', entries > 0 && formatDuration(ns / entries)]
        ];
        return html('div', {
            style: `width:${share * 100}%;background:${colourOf('state', name)}`,
            onpointermove: event => showTip(event, `${title}: ${name}`, facts),
            onpointerleave: hideTip,
        },
            share >= 0.1 && html('span', {}, `${name} ${formatPercent(share)}`));
    });
    return [
        html('span', {title, class: isLive() && row.alive === false && 'ended'}, title),
        html('div', {class: 'bar'}, parts)
    ];
}

function threadTable(rows, nameOf, horizon, names) {
    const kernel = key => row => row.over?.[horizon]?.[key];
    return table('thread-table',
        [
            textColumn('Thread', nameOf),
            rows.some(row => row.group) && textColumn('Group', row => row.group),
            numberColumn('Wall time', row => row.over?.[horizon]?.seconds,
                seconds => formatDuration(seconds * 1e9)),
            numberColumn('On a CPU', kernel('cpu_ns'), formatDuration),
            numberColumn('Waiting for one', kernel('cpu_wait_ns'), formatDuration),
            ...names.slice(0, 16).map(
                name => numberColumn(
                    name, row => statesOf(row, horizon).get(name)?.share, formatPercent)),
        ],
        rows);
}

function statesSection(types, threads) {
    const horizon = horizonOf(threads.length ? threads : types, view.horizon);
    const names = stateNames([...types, ...threads], horizon);
    if (!names.length) return null;
    const bars = (title, rows, nameOf) => {
        const [shown, more] = abridge(title, rows, STATE_BARS);
        return rows.length > 0 &&
            card(title, '',
                html('div', {class: 'bars'},
                    shown.map(row => stateBar(row, nameOf(row), horizon, names))),
                more);
    };
    return section('states', 'Thread states', horizonWords(horizon),
        legend(names.map(name => [colourOf('state', name), name])),
        bars('By type', types, withOwner(types, typeName)),
        bars('By thread', threads, withOwner(threads, threadName)),
        threads.length > 0 &&
            card('Threads', '',
                threadTable(threads, withOwner(threads, threadName), horizon, names)));
}
