// The metrics: their distributions, their course over time, and their tables.

const SMALL_PLOTS = 9;
const HISTOGRAM_BINS = 48;

function figure(key) {
    return row => row.over?.[view.horizon]?.[key];
}

function isSampled(row) {
    return row.kind === 'sampler' || row.kind === 'phase';
}

function seriesCard(row, aside, ...children) {
    return card(
        (report.apps.length > 1 ? `${appName(row)}: ` : '') + seriesName(row), aside, children);
}

function smallPlots(key, rows, cardOf) {
    const [shown, more] = abridge(key, rows, SMALL_PLOTS);
    return [html('div', {class: 'small-plots'}, shown.map(cardOf)), more];
}

// Joins buckets, which are [low, high, count], into bins of about equal width along the axis.
function binsOf(buckets, axis) {
    const bins = [];
    for (const [low, high, count] of buckets) {
        const index = Math.floor(Math.max(0, axis.at(low)) * HISTOGRAM_BINS), last = bins.at(-1);
        const below = (last?.below ?? 0) + count;
        if (last?.index === index)
            Object.assign(last, {high, count: last.count + count, below});
        else
            bins.push({index, low, high, count, below});
    }
    return bins;
}

// A log axis shows the tail, but has no zero: the axis starts at a half, and zero stands there.
function histogramAxis(buckets, unit) {
    const low = buckets[0][0], high = buckets.at(-1)[1] + 1,
          format = value => formatBrief(value, unit);
    const margin = 0.1 * high;  // Or a single bucket would fill the plot.
    if (high <= 64 || high < 8 * low)
        return linearAxis(Math.max(0, low - margin), high + margin, format,
            (span, n) => Math.max(1, (unit === 'bytes' ? binaryStep : roundStep)(span, n)));
    return logAxis(Math.max(low, 0.5), high, format, unit === 'bytes' ? 2 : 10);
}

function drawHistogram(frame, row) {
    const {buckets, p50, p99} = row.over[view.horizon];
    const axis = histogramAxis(buckets, row.unit), bins = binsOf(buckets, axis);
    const total = bins.at(-1).below, most = greatest(bins, bin => bin.count);
    const span = bin => [axis.value(bin.index / HISTOGRAM_BINS),
        Math.max(bin.high + 1, axis.value((bin.index + 1) / HISTOGRAM_BINS))];
    frame.left = 40;
    // Counts are on a log axis too, or the rare slow cases could not be seen.
    frame.axes(axis, logAxis(0.5, most * 1.3, count => count < 1 ? '' : formatBrief(count)));
    for (const bin of bins) frame.bar(...span(bin), frame.y(bin.count), {class: 'bin'});
    for (const [name, value] of [['p50', p50], ['p99', p99]]) {
        if (!known(value) || (name === 'p50' && frame.x(p99) - frame.x(p50) < 24)) continue;
        frame.add('line', {
            class: 'marker',
            x1: frame.x(value),
            x2: frame.x(value),
            y1: frame.top,
            y2: frame.bottom
        });
        frame.caption(value, name);
    }
    frame.hover(bins, span,
        bin => [[...new Set([bin.low, bin.high].map(value => formatValue(value, row.unit)))].join(
                    ' to '),
            [
                ['Samples', formatNumber(bin.count)], ['Share', formatPercent(bin.count / total)],
                ['These or less', formatPercent(bin.below / total)]
            ]]);
}

function distributionsSection(allRows) {
    const rows = allRows.filter(row => figure('buckets')(row)?.length);
    const summary = row => ['p50', 'p99', 'max'].map(
        key => `${key} ${formatValue(figure(key)(row), row.unit)}`);
    const cardOf = row => seriesCard(row, `n = ${formatNumber(figure('count')(row))}`,
        plot(140, `Distribution of ${row.name}`, frame => drawHistogram(frame, row)),
        note(summary(row).join(' \u00b7 ')));
    return rows.length > 0 &&
        section('distributions', 'Distributions',
            `${horizonWords(view.horizon)}; counts on a log scale`,
            smallPlots('distributions', rows, cardOf));
}

function seriesKey(row) {
    return JSON.stringify([row.app, row.user, row.kind, row.unit, seriesName(row)]);
}

// Wall-clock times are rounded, so steps that touch may seem not to.
function adjoins(earlier, later) {
    return later.from - earlier.to < 0.005 + 0.1 * later.seconds;
}

// One step in place of two. Each mean is again a sum over a sum.
function joinSteps(row, a, b) {
    const both = [a, b], sum = key => sumOf(both, point => point[key]);
    const mean = (key, weight) => {
        const have = both.filter(point => known(point[key]));
        return sumOf(have, point => point[key] * point[weight]) /
            sumOf(have, point => point[weight]);
    };
    const joined = {from: a.from, to: b.to, seconds: sum('seconds'), count: sum('count')};
    if (row.kind === 'ratio') {
        const [numerator, denominator] = [sum('numerator'), sum('denominator')];
        return {...joined, numerator, denominator, value: numerator / denominator};
    }
    return {
        ...joined,
        rate: mean('rate', 'seconds'),
        avg: mean('avg', isSampled(row) ? 'count' : 'seconds'),
        min: least(both, point => point.min),
        max: greatest(both, point => point.max),
    };
}

// The steps that lie in the horizon. They get finer towards the present, where the finest are
// joined: they would be too thin to see, and their noise would set the scale.
function pointsOf(row) {
    const start = report.time - HORIZONS.get(view.horizon);
    const steps = (report.history.get(seriesKey(row)) ?? []).filter(step => step.time > start);
    const shortest = sumOf(steps, step => step.seconds) / 30, points = [];
    for (const step of steps) {
        const point = {...step, from: Math.max(start, step.time - step.seconds), to: step.time};
        const last = points.at(-1);
        const joins = last && adjoins(last, point) &&
            (last.seconds < shortest || (step === steps.at(-1) && step.seconds < shortest));
        points.push(joins ? joinSteps(row, points.pop(), point) : point);
    }
    return points;
}

function courseOf(row) {
    if (row.kind === 'counter') return {key: 'rate', unit: row.unit, suffix: '/s', title: 'rate'};
    if (isSampled(row)) return {key: 'rate', suffix: '/s', title: 'samples a second'};
    return {
        key: row.kind === 'ratio' ? 'value' : 'avg',
        unit: row.unit,
        suffix: '',
        title: row.kind
    };
}

function describePoint(row, point) {
    const value = key => known(point[key]) && formatValue(point[key], row.unit);
    return [
        `${formatDuration(point.seconds * 1e9)} to ${formatClock(point.to, 1)}`,
        [
            ['Rate', known(point.rate) && formatRate(point.rate, courseOf(row).unit)],
            ['Value', value('value')], ['Least', value('min')], ['Mean', value('avg')],
            ['Most', value('max')]
        ]
    ];
}

function drawCourse(frame, row, points) {
    const {key, unit, suffix} = courseOf(row), end = points.at(-1).to;
    const ago = seconds =>
        seconds === 0 ? (isLive() ? 'now' : 'end') : formatDuration(seconds * 1e9);
    const now = Math.max(end, report.time), runs = [];
    frame.top = 8;
    frame.axes(linearAxis(points[0].from - now, 0, ago, clockStep),
        valueAxis(least(points, point => point[key]), greatest(points, point => point[key]), unit,
            suffix));
    // A step is flat, as it is a mean over its time. Where nothing is known there is a gap.
    points.forEach((point, i) => {
        if (i === 0 || !adjoins(points[i - 1], point)) runs.push([]);
        runs.at(-1).push([point.from - now, point[key]], [point.to - now, point[key]]);
    });
    for (const run of runs) {
        frame.line([[run[0][0], 0], ...run, [run.at(-1)[0], 0]], {class: 'area'});
        frame.line(run, {class: 'line thin'});
    }
    frame.hover(
        points, point => [point.from - now, point.to - now], point => describePoint(row, point));
}

function ratesSection(allRows) {
    const order = ['counter', 'gauge', 'level', 'phase', 'sampler', 'ratio'];
    const courses =
        allRows
            .map(row => (
                     {row, points: pointsOf(row).filter(point => known(point[courseOf(row).key]))}))
            .filter(({row, points}) => points.some(point => point[courseOf(row).key] !== 0))
            .sort((a, b) => order.indexOf(a.row.kind) - order.indexOf(b.row.kind));
    const cardOf = ({row, points}) => seriesCard(row, courseOf(row).title,
        plot(130, `${row.name} over time`, frame => drawCourse(frame, row, points)));
    return courses.length > 0 &&
        section('rates', 'Over time',
            view.horizon === 'total' ? 'as far back as is kept' : horizonWords(view.horizon),
            smallPlots('rates', courses, cardOf));
}

function tablesSection(rows) {
    const inUnit = (value, row) => formatValue(value, row.unit),
          perSecond = (value, row) => formatRate(value, row.unit);
    const values = (...keys) => keys.map(key => numberColumn(key, figure(key), inUnit));
    const ratio = value => known(value) && value <= 1 ? formatPercent(value) : formatNumber(value);
    const kinds = [
        [
            'samplers', 'Phases and samplers', isSampled,
            [
                numberColumn('count', figure('count'), formatNumber),
                numberColumn('rate', figure('rate'), value => formatRate(value)),
                ...values('sum', 'min', 'avg', 'p50', 'p90', 'p99', 'p999', 'max')
            ]
        ],
        [
            'counters', 'Counters', row => row.kind === 'counter',
            [
                ...values('sum'), numberColumn('rate', figure('rate'), perSecond),
                numberColumn('highest rate', figure('rate_max'), perSecond)
            ]
        ],
        [
            'gauges', 'Gauges and levels', row => row.kind === 'gauge' || row.kind === 'level',
            [numberColumn('value', row => row.value, inUnit), ...values('min', 'avg', 'max')]
        ],
        [
            'ratios', 'Ratios', row => row.kind === 'ratio',
            [numberColumn('value', figure('value'), ratio), ...values('numerator', 'denominator')]
        ],
    ];
    const owner = [
        report.apps.length > 1 && textColumn('app', appName),
        textColumn('name', seriesName, {hint: row => row.help})
    ];
    return rows.length > 0 &&
        section('tables', 'All figures', horizonWords(view.horizon),
            kinds.map(([id, title, belongs, columns]) => rows.some(belongs) &&
                    card(title, '', table(id, [...owner, ...columns], rows.filter(belongs)))));
}
