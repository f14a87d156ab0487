// Compares the figures with those of a baseline: another range, or a saved page or run.

/** @param {Source} source @param {TimeRange} range */
function baselineOf(source, range) {
    const vs = chosen('vs'), file = session.baselineFile;
    if (vs === 'file')
        return file?.source && {source: file.source, keys: {over: 'total'}, name: file.name};
    const length = range.isLive && known(range.seconds) ? range.seconds : range.to - range.from;
    const shift = {before: length, day: 86400}[vs];
    const then = new TimeRange(
        shift ? rangeText(range.to - length - shift, range.to - shift) : vs, range.now, 0);
    return then.isLive ? null : {source, keys: then.keys(), name: String(then)};
}

/**
 * Two runs may be of two users, and two builds of one program may have two names.
 * @param {Context} context
 */
function isOfAnyApp({source, baseline}) {
    return baseline.source !== source && baseline.source.hasOneApp();
}

/**
 * The rows of the baseline; none if there is none.
 * @param {Context} context
 * @param {string} op
 * @param {Keys} keys
 */
async function askBaseline(context, op, keys) {
    const {source, baseline} = context;
    if (!baseline) return [];
    const owner = {
        app: isOfAnyApp(context) ? '' : keys.app,
        user: baseline.source === source ? keys.user : ''
    };
    return (await baseline.source.ask(op, {...keys, ...owner, ...baseline.keys})).rows;
}

/**
 * Maps each of the rows of `get` to the baseline's.
 * @param {Context} context
 * @param {Row[]} rows
 */
async function baselineRows(context, rows) {
    const match = [...new Set(rows.map(row => patternOf(row)))];
    const found =
        rows.length ? await askBaseline(context, 'get', {...context.owner, match, limit: 300}) : [];
    /** @param {Row} a @param {Row} b */
    const isAlike = (a, b) =>
        seriesKey({...a, app: '', uid: 0}) === seriesKey({...b, app: '', uid: 0});
    /** @param {Row} a @param {Row} b */
    const isOfSameApp = (a, b) =>
        a.app === b.app && (a.uid === b.uid || context.baseline.source !== context.source);
    const isRenamed = () => isOfAnyApp(context) && Boolean(context.owner.app);
    return new Map(rows.map(
        row => [row,
            found.find(old => isAlike(row, old) && (isOfSameApp(row, old) || isRenamed()))]));
}

/** @param {number} value @param {number} before */
function changeText(value, before) {
    if (!known(value) || !known(before)) return '';
    if (value === before) return 'same';
    if (before === 0) return 'from 0';
    const change = (value - before) / Math.abs(before);
    return change >= 9 ? `\u00d7${formatNumber(1 + change)}` :
                         `${change > 0 ? '+' : '\u2212'}${formatPercent(Math.abs(change))}`;
}

/** @param {string} old */
function wasText(old, change = '') {
    return html('small', {class: 'change'}, `was ${old} `, html('b', {}, change));
}

/**
 * With the baseline's figure, and the change since.
 * @param {string} name
 * @param {Row} row
 * @param {Row} before
 */
function comparedFigure(name, row, before) {
    const value = figureOf(row, name), old = figureOf(before, name);
    return [
        formatFigure(name, value, row),
        before && wasText(formatFigure(name, old, row), changeText(value, old))
    ];
}
