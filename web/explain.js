// Takes one of the worst samples apart, as `statctl explain` does.

// Where parts overlap, the time goes to the first of these kinds, and then to the shortest part.
const PART_KINDS = ['pause', 'stall', 'preempted', 'phase', 'state', 'blocked'];

/** @param {Part} part @param {Row} sample */
function partRank(part, sample) {
    if (part.kind === 'state' && part.name === 'other') return -1;
    // A pause is not explained by the pause that it is a part of.
    if (part.kind === 'pause' && sample.phase_kind === 'pause')
        return part.ns < sample.value ? PART_KINDS.indexOf('phase') : -1;
    return PART_KINDS.indexOf(part.kind);
}

/**
 * A list of {name, kind, ns} that adds up to the sample, longest first. No name is unexplained
 * time.
 * @param {Row} sample
 */
function timeSpent(sample) {
    const parts =
        (sample.parts ?? [])
            .map(part => ({...part, start: part.start_ns ?? 0, rank: partRank(part, sample)}))
            .filter(part => part.rank >= 0)
            .sort((a, b) => a.rank - b.rank || a.ns - b.ns);
    const edges = [...new Set([
        0, sample.value,
        ...parts.flatMap(part => [part.start, Math.min(sample.value, part.start + part.ns)])
    ])].sort((a, b) => a - b);
    const spent = new Map();
    edges.slice(1).forEach((end, i) => {
        const {name, kind} =
            parts.find(part => part.start <= edges[i] && part.start + part.ns >= end) ?? {};
        const key = `${kind} ${name}`;
        spent.set(key, {name, kind, ns: (spent.get(key)?.ns ?? 0) + end - edges[i]});
    });
    return sortedBy([...spent.values()], '-ns');
}

/**
 * @param {Bar[]} bars
 * @param {number} length
 */
function waterfall(bars, length) {
    /** @param {number} ns */
    const percent = ns => Math.max(0, Math.min(100, 100 * ns / (length || 1)));
    return html('div', {class: 'waterfall'},
        bars.map(({name, detail, colour, spans, href}) => html(href ? 'a' : 'div', {href},
                     html('span', {}, name, html('small', {}, ' ', detail)),
                     html('div', {}, spans.map(({start, ns}) => html('i', {
                         style: `left:${percent(start)}%;width:${
                             percent(start + ns) - percent(start)}%;background:var(${colour})`
                     }))),
                     html('b', {}, formatDuration(sumOf(spans, span => span.ns))))));
}

/** @param {Part} part */
function partColour({kind}) {
    /** @type {Record<string, string>} */
    const byKind =
        {pause: '--alarm', stall: '--c1', preempted: '--c6', phase: '--c0', state: '--c2'};
    return byKind[kind] ?? '--other';
}

/**
 * One for all the parts of each kind, name and thread.
 * @param {Row} sample
 */
function barsOf(sample) {
    /** @type {Map<string, Bar>} */
    const bars = new Map();
    for (const part of sortedBy(sample.parts, 'start_ns')) {
        const name = seriesName(part), isElsewhere = known(part.tid) && part.tid !== sample.tid;
        const detail =
            [part.kind !== name && part.kind, isElsewhere && threadName(part)].filter(Boolean).join(
                ', ');
        const key = `${detail} ${name}`;
        if (!bars.has(key)) bars.set(key, {name, detail, colour: partColour(part), spans: []});
        bars.get(key).spans.push({start: part.start_ns ?? 0, ns: part.ns});
    }
    return [...bars.values()];
}

/** @param {Row} sample */
function stacksOf(sample) {
    const all = sumOf(sample.stacks ?? [], stack => stack.samples);
    return sortedBy(sample.stacks ?? [], '-samples')
        .slice(0, 10)
        .map(({frames, samples}) => html('details', {class: 'stack'},
                 html('summary', {}, html('b', {}, formatPercent(samples / all)), ' ',
                     frames[0] ?? 'unknown',
                     html('small', {}, ` ${formatCount(samples, 'sample')}`)),
                 html('ol', {}, frames.map(frame => html('li', {}, frame)))));
}

/** @param {Row} sample */
function dotOf(sample) {
    const label = `${seriesName(sample)}: ${formatValue(sample.value, sample.unit)} at ${
        formatTime(sample.time, 3)}`;
    return {
        time: sample.time,
        value: sample.value,
        label,
        href: linkToSeries(sample, sample),
        isChosen: isChosenSample(sample)
    };
}

/**
 * A pause from the MMU's list has its time by another path, which may be off by a tick.
 * @param {Row} sample
 */
function isChosenSample(sample) {
    const [time, value] = chosen('sample').split('_').map(Number);
    return sample.value === value && Math.abs(sample.time - time) < 1;
}

/** @param {Context} context @param {Row} row */
async function explainCard({source}, row) {
    const time = parseFloat(chosen('sample'));
    if (!time) return null;
    const {rows} = await source.ask(
        'worst', {...selectionOf(row), since: time - 1, until: time + 1, explain: true, limit: 20});
    const [sample] = rows.filter(isChosenSample)
                         .sort((a, b) => Math.abs(a.time - time) - Math.abs(b.time - time));
    const close = html('a', {class: 'button', href: linkTo({sample: ''})}, 'Close');
    if (!sample)
        return card('explain', `The sample at ${formatTime(time, 3)}`, close,
            note('It is not among the worst samples that are kept, so its parts are not known.'));
    const who =
        [
            `pid ${sample.pid}`, threadName(sample),
            (sample.tag ?? null) !== null && `tag ${sample.tag}`
        ].filter(Boolean)
            .join(', ');
    const spent = timeSpent(
        sample).filter((part, i) => i === 0 || part.ns >= sample.value / 100)
                      .slice(0, 4)
                      .map(({name, kind, ns}) => `${formatDuration(ns)} ${
                               !name             ? 'unexplained' :
                                   name === kind ? name :
                                                   `in the ${kind} ${name}`}`);
                               return card('explain',
                                   `${formatValue(sample.value, row.unit)}, ending at ${
                                       formatTime(sample.time, 3)}`,
                                   [who, close],
                                   sample.parts ?
                                       [
                                           html('p', {class: 'verdict'}, spent.join(', '), '.'),
                                           waterfall(
                                               [
                                                   {
                                                       name: seriesName(row),
                                                       detail: '',
                                                       colour: '--muted',
                                                       spans: [{start: 0, ns: sample.value}]
                                                   },
                                                   ...barsOf(sample)
                                               ],
                                               sample.value),
                                           sample.complete === false &&
                                               note('Some of its parts were not recorded.'),
                                       ] :
                                       note('Only a phase has parts.'),
                                   sample.stacks?.length > 0 &&
                                       [html('h3', {}, 'Stacks'), stacksOf(sample)]);
}
