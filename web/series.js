// The view of one series: its figures, its course, and for samples their heat map and the worst.

const HEAT_BINS = 48;

/** @param {TimeRange} range @param {Row} row @param {Figures[]} points @param {Row[]} worst */
function heatMapCard(range, row, points, worst) {
    const perOctave = binsPerOctave(points.flatMap(point => point.buckets ?? []), HEAT_BINS);
    // A cell fills its whole row of the grid, wherever in it the samples lie.
    const cells = points.flatMap(point => (point.buckets ?? []).map(bucket => {
        const bin = Math.floor(octavesOf(bucket) * perOctave),
              [low, high] = [bin, bin + 1].map(edge => 2 ** (edge / perOctave) - 1);
        return {
            point,
            low,
            high: Math.max(high, bucket[0] + 1),
            rate: bucket[2] / Math.max(point.time - point.from, 1e-3)
        };
    }));
    const most = greatest(cells, cell => cell.rate), fewest = least(cells, cell => cell.rate);
    const values =
        [...cells.flatMap(cell => [cell.low, cell.high]), ...worst.map(sample => sample.value)];
    // A log scale shows the tail, but has no zero: that stands at the bottom.
    const extent = values.length ?
        [
            Math.max(0.5, least(values, value => value) / 1.3),
            Math.max(1, greatest(values, value => value)) * 1.5
        ] :
        [1, 10];
    /** @param {CanvasRenderingContext2D} canvas @param {Dygraph} graph */
    const paint = (canvas, graph) => {
        canvas.fillStyle = styleValue('--heat');
        for (const {point, low, high, rate} of cells) {
            canvas.globalAlpha =
                0.14 + 0.76 * (Math.log(rate / fewest) / Math.log(most / fewest) || 0);
            paintBox(canvas, graph, [point.from, point.time], [Math.max(low, extent[0]), high]);
        }
        canvas.globalAlpha = 1;
    };
    /** @param {number} time */
    const describe = time => [[
        'samples',
        formatNumber(points.find(point => point.from <= time && time < point.time)?.count)
    ]];
    return card('heat', 'Samples over time',
        worst.length ? 'drag to zoom; click a dot to see why' : 'drag to zoom',
        seriesPlot('heat-plot', range, row, ['p99', 'p50'], points,
            {log: true, extent, paint, describe, dots: worst.map(dotOf), height: 280}));
}

/** @param {Row} row */
function distributionCard(row) {
    const buckets = figuresOf(row).buckets ?? [], most = greatest(buckets, bucket => bucket[2]),
          all = sumOf(buckets, bucket => bucket[2]);
    let below = 0;
    // Lengths are on a log scale, or the rare slow cases could not be seen.
    const lines =
        buckets.map(([low, high, count]) => html('div', {}, html('span', {}, [...new Set([low,
            high].map(value => formatValue(value, row.unit)))].join(' to ')),
                        html('div', {}, html('i', {
                            style: `left:0;width:${
                                100 * Math.log1p(count) / Math.log1p(most)}%;background:var(--c0)`
                        })),
                        html('b', {}, formatNumber(count),
                            html('small', {}, ' ', formatPercent((below += count) / all)))));
    return buckets.length > 0 &&
        card('distribution', 'Distribution', 'counts on a log scale, and the share up to there',
            html('div', {class: 'waterfall'}, lines));
}

/** @param {Row} row @param {Row[]} worst */
function worstCard(row, worst) {
    return worst.length > 0 &&
        card('worst', 'The worst samples', '',
            table('worst', '',
                [
                    nameColumn('Ended',
                        sample => html(
                            'a', {href: linkToSeries(row, sample)}, formatTime(sample.time, 3))),
                    column('Value', sample => formatValue(sample.value, row.unit)),
                    column('Thread', threadName),
                    column('Pid', sample => sample.pid),
                    worst.some(sample => (sample.tag ?? null) !== null) &&
                        column('Tag', sample => sample.tag ?? UNKNOWN),
                ],
                {rows: worst.slice(0, PAGE_ROWS), total: 0}));
}

/** @param {Context} context @param {Row} row */
async function childrenCard(context, row) {
    const {source, range} = context, match = patternOf(row, false) + '.*';
    const reply = await source.ask('get',
        {...ownerOf(row), ...range.keys(), kind: 'phase', match, ...pageKeys('children', '-sum')});
    return reply.total > 0 &&
        metricsCard({...context, owner: ownerOf(row)},
            {...METRIC_TABLES[0], id: 'children', title: 'Its sub-phases', sort: '-sum'}, reply);
}

/**
 * Totals start again after a reset or an expiry, and the history does not.
 * @param {Row} row
 * @param {Figures[]} points
 * @param {number} time Of the row.
 */
function restartNote(row, points, time) {
    const name = isSampled(row) ? 'count' : 'sum', past = points.filter(point => point.time < time);
    return sumOf(past, point => point[name]) > row.over.total?.[name] * (1 + 1e-9) &&
        note('These totals leave out what came before the series was reset, or expired. ',
            'Drag across the plot for the figures of that time.');
}

/** @param {Context} context */
async function seriesSection(context) {
    const {source, range} = context, wanted = chosenSeries(), hasSamples = isSampled(wanted);
    const keys = {...selectionOf(wanted), ...range.keys()},
          histogram = hasSamples ? {buckets: true, bins: HEAT_BINS} : {};
    const names =
        hasSamples ? ['p99', 'p50', 'rate', 'count', 'buckets'] : plottedFigures(wanted, false);
    /** @param {Row} row */
    const isWanted = row => seriesKey(row) === seriesKey(wanted);
    const [reply, points, worst] = await Promise.all([
        source.ask('get',
            {...keys, kind: wanted.kind, ...histogram, ...hasSamples && {bins: 22}, limit: 8}),
        historyOf(source, wanted, {
            ...range.stepKeys(),
            ...histogram,
            field: [...names, ...wanted.kind === 'counter' ? ['sum'] : []]
        }),
        hasSamples ?
            source.ask('worst', {...keys, limit: 30}).then(reply => reply.rows.filter(isWanted)) :
            [],
    ]);
    const row = reply.rows.find(isWanted);
    const title = [
        html('a', {class: 'button', id: 'back', href: linkTo({series: '', sample: ''})},
            '\u2190 Back'),
        ' ', seriesName(wanted)
    ];
    if (!row)
        return [
            heading(title), warning('This series has nothing in this range, or is no longer kept.')
        ];
    const [before, explained, children] = await Promise.all([
        baselineRows({...context, owner: ownerOf(row)}, [row]), explainCard(context, row),
        row.kind === 'phase' && childrenCard(context, row)
    ]);
    const figures = METRIC_TABLES.find(({kind}) => kind.includes(row.kind))
                        .figures.filter(name => name !== 'sum' || !hasSamples);
    return [
        heading(title,
            [
                context.appName(row),
                row.phase_kind === 'concurrent' ? row.kind : row.phase_kind ?? row.kind,
                coverageOf(row), row.help
            ].filter(Boolean)
                .join(' \u00b7 ')),
        html('div', {class: 'tiles'},
            figures.map(name => tile(HEADINGS[name] ?? name,
                            comparedFigure(name, row, before.get(row)), ''))),
        figuresOf(row).missing &&
            warning(`These figures may lack writes: ${figuresOf(row).missing}.`),
        points && restartNote(row, points, reply.time),
        !points ?
            note(source.isLive ?
                    'It has no history in this range.' :
                    known(context.status.until) ?
                    'This page has no plot of this series: it keeps those of the busiest and the worst.' :
                    'This page was made with no history, as from a saved run. "statctl run --html" gives plots.') :
            hasSamples ? heatMapCard(range, row, points, worst) :
                         card('course', 'Over time', 'drag to zoom',
                             seriesPlot('course-plot', range, row, names, points, {height: 280})),
        explained,
        points && hasSamples &&
            card('rate', 'Samples a second', '',
                seriesPlot('rate-plot', range, row, ['rate'], points, {height: 100})),
        hasSamples &&
            html('div', {id: 'sample-lists', class: 'cards'}, worstCard(row, worst),
                distributionCard(row)),
        children,
    ];
}
