// The tables of series, and small plots of the first of them.

const SMALL_PLOTS = 6;
/** @type {Record<string, string>} */
const HEADINGS = {
    rate_max: 'max rate',
    p999: 'p99.9',
    oldest_open_ns: 'oldest open'
};
const METRIC_TABLES = [
    {
        id: 'samplers',
        title: 'Phases and samplers',
        kind: ['phase', 'sampler'],
        sort: '-rate',
        figures: ['count', 'rate', 'sum', 'min', 'avg', 'p50', 'p90', 'p99', 'p999', 'max']
    },
    {
        id: 'counters',
        title: 'Counters',
        kind: ['counter'],
        sort: '-rate',
        figures: ['sum', 'rate', 'rate_max']
    },
    {
        id: 'gauges',
        title: 'Gauges and levels',
        kind: ['gauge', 'level'],
        sort: 'name',
        figures: ['value', 'min', 'avg', 'max']
    },
    {
        id: 'ratios',
        title: 'Ratios',
        kind: ['ratio'],
        sort: 'name',
        figures: ['value', 'numerator', 'denominator']
    },
];

/** @param {Source} source @param {Row} row @param {Keys} keys */
async function historyOf(source, row, keys) {
    const {rows} =
        await source.ask('history', {...selectionOf(row), kind: row.kind, ...keys, limit: 8});
    return rows.find(each => seriesKey(each) === seriesKey(row))?.points;
}

/** @param {string} name */
function ancestorsOf(name) {
    return name.split('.').slice(0, -1).map(
        (_, i, parts) => parts.slice(0, parts.length - i).join('.'));
}

/**
 * As in statctl: the nearest phases up the name whose labels agree with the row's where both have
 * them.
 * @param {Row} row
 * @param {Row[]} candidates
 */
function shareOfParent(row, candidates) {
    /** @param {Row} parent */
    const agrees = parent => Object.entries(parent.labels ?? {}).every(([key,
        value]) => (row.labels?.[key] ?? value) === value);
    for (const name of row.kind === 'phase' ? ancestorsOf(row.name) : []) {
        const parents = candidates.filter(each => each.name === name && each.app === row.app &&
                each.uid === row.uid && agrees(each));
        if (parents.length)
            return Math.min(1, figuresOf(row).sum / sumOf(parents, each => figuresOf(each).sum));
    }
    return null;
}

/** @param {Context} context @param {Row[]} rows */
async function parentRows({source, range, owner}, rows) {
    const names =
        new Set(rows.filter(row => row.kind === 'phase').flatMap(row => ancestorsOf(row.name)));
    if (!names.size) return [];
    const match = [...names].slice(0, 100).map(name => patternOf({name}));
    const reply =
        await source.ask('get', {...owner, ...range.keys(), kind: 'phase', match, limit: 60});
    return reply.total > reply.rows.length ?
        [] :
        reply.rows;  // A part of them would give a wrong share.
}

/** @param {Context} context @param {Row} row */
function seriesLink(context, row) {
    const {missing} = figuresOf(row);
    return [
        html('a', {href: linkToSeries(row), title: row.help && visible(row.help)},
            !context.owner.app && html('small', {}, context.appName(row), ' '), row.name,
            html('span', {class: 'labels'}, labelsText(row))),
        row.enabled === false ? tag('disabled') : missing && tag(`incomplete: ${missing}`, 'alarm'),
        endedTag(row),
    ];
}

/** @param {Context} context @param {MetricTable} table @param {Reply} reply */
async function metricsCard(context, {id, title, sort, figures}, reply) {
    const [before, parents] =
        await Promise.all([baselineRows(context, reply.rows), parentRows(context, reply.rows)]);
    // Brief phases would make these columns come and go.
    const open = reply.rows.some(row => row.oldest_open_ns >= OPEN_CONCERN_NS) ?
        ['open', 'oldest_open_ns'] :
        [];
    return card(id, title, reply.rows.length > 0 && coverageOf(reply.rows[0]),
        table(id, sort,
            [
                nameColumn('name', row => seriesLink(context, row)),
                ...[...figures, ...open].map(
                    name => column(HEADINGS[name] ?? name,
                        row => comparedFigure(name, row, before.get(row)), name)),
                reply.rows.some(row => known(shareOfParent(row, parents))) &&
                    column('of parent', row => formatPercent(shareOfParent(row, parents))),
            ],
            reply));
}

/**
 * The figures of a series' plot.
 * @param {Row} row
 * @param {boolean} isSmall
 */
function plottedFigures(row, isSmall) {
    if (row.kind === 'counter') return ['rate'];
    if (row.kind === 'ratio') return ['value'];
    if (isSampled(row)) return isSmall ? ['p99', 'p50'] : ['max', 'p99', 'p90', 'p50'];
    return isSmall ? ['avg'] : ['max', 'avg', 'min'];
}

/**
 * @param {string} id
 * @param {TimeRange} range
 * @param {Row} row
 * @param {string[]} names
 * @param {Figures[]} points
 * @param {Partial<Plot>} more
 */
function seriesPlot(id, range, row, names, points, more = {}) {
    /** @type {Record<string, string>} */
    const colours = {
        p50: more.log ? '--text' : '--c0',
        max: '--other',
        p99: '--c1',
        p90: '--c3',
        min: '--other'
    };
    const lines = names.map(
        name => (
            {name, colour: colours[name] ?? '--c0', steps: stepsOf(points, point => point[name])}));
    const unit = names[0] === 'rate' && isSampled(row) ? null : row.unit;
    /** @param {number} value */
    const brief = value => row.kind === 'ratio' ?
        formatShare(value) :
        formatBrief(value, unit) + (names[0] === 'rate' ? '/s' : '');
    return [
        plot({
            id,
            label: `${seriesName(row)} over time`,
            range,
            lines,
            unit,
            brief,
            format: value => formatFigure(names[0], value, row),
            ...more
        }),
        lines.length > 1 && legend(lines)
    ];
}

/** @param {Context} context @param {Row} row @param {number} i */
async function smallPlot(context, row, i) {
    const names = plottedFigures(row, true);
    const points =
        await historyOf(context.source, row, {...context.range.stepKeys(60), field: names});
    return points?.length > 0 &&
        card(`small-${i}`, seriesLink(context, row), names.join(' and '),
            seriesPlot(`small-plot-${i}`, context.range, row, names, points, {height: 110})[0]);
}

/** @param {Context} context */
async function metricsSection(context) {
    const {source, range, owner} = context;
    const replies = await Promise.all(METRIC_TABLES.map(
        ({id, kind, sort}) => source.ask('get',
            {...owner, ...range.keys(), ...filterKeys(source), kind, ...pageKeys(id, sort)})));
    if (!replies.some(reply => reply.total > 0))
        return chosen('filter') &&
            warning(`No series matches ${chosen('filter')} in this range. `,
                html('a', {href: linkTo({filter: ''})}, 'Clear the filter'));
    // The first rows of each table in turn, so the plots follow the filter, the sort and the page.
    const firsts = Array.from({length: SMALL_PLOTS}, (_, i) => replies.map(reply => reply.rows[i]))
                       .flat()
                       .filter(Boolean);
    const [plots, cards] = await Promise.all([
        Promise.all(firsts.slice(0, SMALL_PLOTS).map((row, i) => smallPlot(context, row, i))),
        Promise.all(METRIC_TABLES.map(
            (each, i) => replies[i].total > 0 && metricsCard(context, each, replies[i]))),
    ]);
    return [
        heading('Metrics', 'click a name for its plots'),
        html('div', {id: 'small-plots', class: 'cards small'}, plots), cards
    ];
}
