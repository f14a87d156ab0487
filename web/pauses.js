// The MMU curve, the timeline of pauses, and a close look at the worst window.

const USUAL_WINDOWS = [2e6, 5e6, 10e6, 20e6, 50e6, 100e6, 1e9];

function processName(row) {
    return known(row.pid) ? `${appName(row)} pid ${row.pid}` : appName(row);
}

function curveOf(row, horizon) {
    return (row.over?.[horizon]?.mmu ?? []).filter(entry => known(entry.value));
}

function entryNear(curve, window) {
    const distance = entry => Math.abs(Math.log(entry.window_ns / window));
    return curve.reduce((best, entry) => distance(entry) < distance(best) ? entry : best, curve[0]);
}

// Every window that fits inside a pause is equally bad, so one of those would point anywhere.
function tellingWindow(curve) {
    const tells = entry => entry.window_ns >= 10e6 && entry.value > 0;
    const usual = curve.filter(entry => USUAL_WINDOWS.includes(entry.window_ns));
    return (usual.find(tells) ?? curve.find(tells))?.window_ns ?? Number.MAX_VALUE;
}

function formatMmu(entry) {
    return (entry?.exact === false ? '~' : '') + formatPercent(entry?.value);
}

// Everything that the plots of one process share.
class PauseView {
    constructor(reply, row, horizon) {
        Object.assign(this, {reply, row, figures: row.over?.[horizon] ?? {}});
        this.curve = curveOf(row, horizon);
        const all = row.pause_list ?? [];
        const first = row.start ?? (all.length ? least(all, pause => pause.start) : 0);
        this.end = row.end ?? (all.length ? greatest(all, pause => pause.end) : first);
        this.start = horizon === 'total' ?
            first :
            Math.min(
                this.end, Math.max(first, (reply.now_ns ?? this.end) - this.figures.seconds * 1e9));
        this.pauses = all.filter(pause => pause.end >= this.start);
        // A log's own times are worth keeping, unless they are dates.
        this.origin = !known(row.pid) && first < 1e17 ? 0 : first;

        // A window longer than the process has lived says nothing about it.
        const life = Math.max(this.figures.seconds * 1e9 || 0, this.end - this.start, 1e9);
        this.curve = this.curve.filter(entry => entry.window_ns <= life);
        this.entry = entryNear(this.curve, view.window ?? tellingWindow(this.curve));
        this.worst = known(this.entry?.worst_at) ?
            [this.entry.worst_at, this.entry.worst_at + this.entry.window_ns] :
            null;
    }

    when(ns) {
        const since = `${((ns - this.origin) / 1e9).toFixed(6)} s`;
        if (!known(this.row.pid) || !known(this.reply.now_ns)) return since;
        return `${since} (${formatClock(this.reply.time - (this.reply.now_ns - ns) / 1e9, 3)})`;
    }

    // In ns. Its ticks are round times since the origin.
    timeAxis(from, to) {
        const format = (seconds, step) => step >= 60 ?
            formatDuration(seconds * 1e9) :
            seconds.toFixed(Math.min(9, Math.max(0, -Math.floor(Math.log10(step) + 1e-9)))) + ' s';
        const toSeconds = ns => (ns - this.origin) / 1e9, toNs = s => s * 1e9 + this.origin;
        const axis = linearAxis(toSeconds(from), toSeconds(to), format, clockStep);
        return {
            at: ns => axis.at(toSeconds(ns)),
            value: at => toNs(axis.value(at)),
            ticks: count => axis.ticks(count).map(([seconds, text]) => [toNs(seconds), text]),
        };
    }

    describe(pause) {
        return [
            pause.phase ?? 'pause',
            [
                ['Length', formatDuration(pause.end - pause.start)],
                ['Start', this.when(pause.start)],
                ['Stalls only', known(pause.tid) && `thread ${pause.tid}`],
            ]
        ];
    }

    drawCurve(frame) {
        const curve = this.curve,
              points = key => curve.map(entry => [entry.window_ns, entry[key] ?? entry.value]);
        const [low, high] = [curve[0].window_ns, curve.at(-1).window_ns];
        frame.left = 46;
        frame.axes(logAxis(low, high, formatDuration),
            linearAxis(0, 1, share => `${Math.round(share * 100)} %`, () => 0.25));
        frame.line([[low, 0], ...points('value'), [high, 0]], {class: 'area'});
        frame.line(points('bmu'), {class: 'line second'});
        frame.line(points('value'), {class: 'line'});
        for (const entry of curve) {
            const kind = entry === this.entry ? 'dot worst' : 'dot';
            frame.add('circle', {
                class: entry.exact === false ? kind + ' inexact' : kind,
                cx: frame.x(entry.window_ns),
                cy: frame.y(entry.value),
                r: entry === this.entry ? 5 : 2.5,
            });
        }
        frame.caption(this.entry.window_ns,
            `${formatMmu(this.entry)} at ${formatDuration(this.entry.window_ns)}`, 'worst');
        frame.hover(curve, entry => [entry.window_ns, entry.window_ns],
            entry => [`Windows of ${formatDuration(entry.window_ns)}`,
                [
                    ['MMU', formatMmu(entry)],
                    ['BMU', known(entry.bmu) && formatPercent(entry.bmu)],
                    ['Worst from', known(entry.worst_at) && this.when(entry.worst_at)],
                    ['Mostly', entry.worst_phase],
                ]],
            entry => choose({window: entry.window_ns}));
    }

    // Of the pauses that start in one column of pixels, only the longest can be seen.
    drawPauses(frame, pauses, heightOf) {
        const columns = new Map(), length = pause => pause.end - pause.start;
        for (const pause of pauses) {
            const column = Math.floor(frame.x(pause.start));
            if (!columns.has(column) || length(pause) > length(columns.get(column)))
                columns.set(column, pause);
        }
        const shown = [...columns.values()].sort((a, b) => length(b) - length(a));
        for (const pause of shown)
            frame.bar(pause.start, pause.end, heightOf(pause), {
                class: known(pause.tid) ? 'pause stall' : 'pause',
                fill: colourOf('phase', pause.phase),
            });
        frame.hover(shown, pause => [pause.start, pause.end], pause => this.describe(pause));
    }

    within([from, to]) {
        return this.pauses.filter(pause => pause.end >= from && pause.start <= to);
    }

    drawTimeline(frame) {
        const range = view.zoom ?? [this.start, this.end], pauses = this.within(range);
        const longest = greatest(pauses, pause => pause.end - pause.start);
        frame.left = 54;
        frame.axes(this.timeAxis(...range), valueAxis(0, longest, 'ns'));
        if (this.worst && this.worst[1] >= range[0] && this.worst[0] <= range[1]) {
            // A few pixels wider than it is, to show beside the pauses that fill it.
            const margin = 3 * (range[1] - range[0]) / (frame.right - frame.left);
            frame.bar(this.worst[0] - margin, this.worst[1] + margin, frame.top, {class: 'window'});
            frame.caption((this.worst[0] + this.worst[1]) / 2,
                `worst ${formatDuration(this.entry.window_ns)}`, 'worst');
        }
        this.drawPauses(frame, pauses, pause => frame.y(pause.end - pause.start));
        frame.drag(zoom => zoom[1] - zoom[0] >= 1000 && choose({zoom}));
    }

    drawWorst(frame) {
        const length = this.entry.window_ns,
              range = [this.worst[0] - length, this.worst[1] + length];
        Object.assign(frame, {left: 30, right: frame.right - 10, top: 4});
        frame.axes(this.timeAxis(...range), null);
        this.drawPauses(frame, this.within(range),
            pause => known(pause.tid) ? frame.bottom - 12 : frame.top + 8);
        frame.bar(...this.worst, frame.top, {class: 'window'});
    }

    curveCard() {
        if (!this.curve.length) return null;
        return card('Minimum mutator utilisation', 'click to choose a window',
            plot(230, 'MMU by length of window', frame => this.drawCurve(frame)), legend([
                ['var(--c0)', 'MMU: the least running share in any window'],
                ['var(--c1)', 'BMU: in any this long or longer']
            ]));
    }

    timelineCard() {
        if (!this.pauses.length)
            return card('Pause timeline', '',
                note(this.figures.pauses ? 'These pauses are no longer on record.' : 'No pauses.'));
        const nameOf = pause =>
            (pause.phase ?? 'pause') + (known(pause.tid) ? ' (stalls one thread)' : '');
        const phases =
            [...new Map(this.pauses.map(pause => [nameOf(pause), pause.phase]))].slice(0, 12);
        const aside = view.zoom ?
            html('button', {onclick: () => choose({zoom: null})}, 'Zoom out') :
            'drag to zoom';
        const omitted = this.row.pauses_omitted;
        return card('Pause timeline', aside,
            plot(230, 'Length of each pause over time', frame => this.drawTimeline(frame)),
            legend(phases.map(([name, phase]) => [colourOf('phase', phase), name])),
            omitted > 0 &&
                note(`Not drawn, but counted in the curve: ${formatCount(omitted, 'pause')}.`));
    }

    worstCard() {
        if (!this.worst) return null;
        const {window_ns, value, worst_phase} = this.entry, thread = this.row.worst_thread;
        const facts = [
            `${formatDuration((1 - value) * window_ns)} paused`, `from ${this.when(this.worst[0])}`,
            worst_phase && `mostly ${worst_phase}`, thread && `worst thread: ${threadName(thread)}`
        ];
        const choices = this.curve.map(entry => [entry.window_ns, formatDuration(entry.window_ns)]);
        return card('The worst window',
            [
                facts.filter(Boolean).join(' \u00b7 '), ' ',
                select('window', 'Length of the window', choices, window_ns,
                    window => choose({window}))
            ],
            this.within(this.worst).length ?
                plot(64, 'The pauses around the worst window', frame => this.drawWorst(frame)) :
                note('Its pauses are no longer on record.'));
    }

    tiles() {
        const {pauses, paused_ns, seconds} = this.figures;
        const own = this.pauses.filter(pause => !known(pause.tid));
        const partial = own.length < pauses;
        const tile = (name, value, detail) => html('div', {class: 'tile'}, html('span', {}, name),
            html('b', {}, value), html('small', {}, detail));
        const usual = this.curve.filter(entry => [10e6, 100e6, 1e9].includes(entry.window_ns));
        return html('div', {class: 'tiles'},
            tile('Pauses', formatNumber(pauses),
                known(seconds) && `in ${formatDuration(seconds * 1e9)}`),
            tile('Paused', formatDuration(paused_ns),
                seconds > 0 && `${formatPercent(paused_ns / 1e9 / seconds)} of the time`),
            tile('Longest', formatDuration(greatest(own, pause => pause.end - pause.start)),
                partial && 'of those drawn'),
            usual.map(entry => tile(`MMU ${formatDuration(entry.window_ns)}`, formatMmu(entry),
                          entry.worst_phase)));
    }
}

function mmuTable(rows, horizon) {
    const at = (row, window) => curveOf(row, horizon).find(entry => entry.window_ns === window);
    return table('mmu-table',
        [
            textColumn('Process', processName),
            numberColumn('Pauses', row => row.over?.[horizon]?.pauses, formatNumber),
            numberColumn('Paused', row => row.over?.[horizon]?.paused_ns, formatDuration),
            ...USUAL_WINDOWS.map(
                window => numberColumn(formatDuration(window), row => at(row, window)?.value,
                    (_, row) => formatMmu(at(row, window)))),
        ],
        rows);
}

function pausesSection(reply, rows) {
    if (!rows.length) return null;
    const horizon = horizonOf(rows, view.horizon);
    const badness = row => sumOf(curveOf(row, horizon), entry => 1 - entry.value);
    // Two containers can each have a process with the same app and pid.
    const keys =
        rows.map(processName)
            .map((name, i, names) => names.indexOf(name) < i ? `${name} (${i + 1})` : name);
    const row =
        rows[keys.indexOf(view.process)] ?? rows.reduce((a, b) => badness(b) > badness(a) ? b : a);
    const pauses = new PauseView(reply, row, horizon);
    const name = rows.length === 1 ?
        keys[0] :
        select('process', 'Process', keys.map(key => [key, key]), keys[rows.indexOf(row)],
            process => choose({process, zoom: null}));
    return section('pauses', 'Pauses', [name, known(row.pid) && `, ${horizonWords(horizon)}`],
        pauses.tiles(),
        pauses.curve.some(entry => entry.exact === false) &&
            note(
                'Figures marked ~, hollow in the curve, are not exact: pauses that could matter were lost, late, switched off or no longer on record.'),
        html('div', {class: 'pair'}, pauses.curveCard(), pauses.timelineCard()), pauses.worstCard(),
        rows.length > 1 && card('MMU of each process', '', mmuTable(rows, horizon)));
}
