// What the reader has chosen. All of it is in the URL, so a view can be reloaded, shared and left
// by the browser's Back.

// The ranges that end now, in seconds. The daemon keeps the figures of those up to 10h ready.
const LIVE_RANGES = new Map([
    ['10s', 10], ['1m', 60], ['10m', 600], ['1h', 3600], ['10h', 36000], ['1d', 86400],
    ['7d', 604800], ['30d', 2592000], ['total', Infinity]
]);
const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];

/** @param {string} name */
function chosen(name) {
    return new URLSearchParams(location.hash.slice(1)).get(name) ?? '';
}

/**
 * The address of the view with these changes. An empty value removes a choice.
 * @param {Keys} changes
 */
function linkTo(changes) {
    const view = new URLSearchParams(location.hash.slice(1));
    const showsOtherRows = ['app', 'filter', 'threads'].some(name => name in changes);
    for (const name of [...view.keys()])
        if (showsOtherRows && name.startsWith('page.')) view.delete(name);
    for (const [name, value] of Object.entries(changes)) {
        if (value)
            view.set(name, String(value));
        else
            view.delete(name);
    }
    return '#' + view;
}

/** @param {Keys} changes */
function choose(changes) {
    location.hash = linkTo(changes);
}

/**
 * For what is typed: Back should not undo each letter.
 * @param {Keys} changes
 */
function chooseInPlace(changes) {
    location.replace(linkTo(changes));
}

/** @param {Identity} row */
function linkToApp(row) {
    return linkTo({app: row?.app, user: row?.uid?.toString(), series: '', sample: '', pauses: ''});
}

/** @param {Identity} row */
function seriesKey(row) {
    const labels = Object.entries(row.labels ?? {}).sort();
    return JSON.stringify([row.app, row.uid, row.name, row.kind, labels]);
}

/**
 * `sample` has the `time` and `value` of a row of `worst`.
 * @param {Identity} row
 * @param {Row} sample
 */
function linkToSeries(row, sample = null) {
    return linkTo({series: seriesKey(row), sample: sample && `${sample.time}_${sample.value}`});
}

// What names the chosen series, or null.
function chosenSeries() {
    try {
        const [app, uid, name, kind, labels] = JSON.parse(chosen('series'));
        return {app, uid, name, kind, labels: Object.fromEntries(labels)};
    } catch {
        return null;
    }
}

/**
 * A pattern for the series, and few others. It is a glob, so that it leaves out the name's subtree.
 * @param {Identity} row
 */
function patternOf(row, withLabels = true) {
    const name = row.name.replace(/[^\w.-]|[_.-]$/g, '*').replace(/[a-z\d]$/i, '[$&]');
    const labels = Object.entries(withLabels ? row.labels ?? {} : {}).filter(([key,
        value]) => /^\w+$/.test(key) && /^[\w .:/-]{0,200}$/.test(value));
    return name + labelsText({labels: Object.fromEntries(labels)});
}

/** @param {Identity} row */
function ownerOf(row) {
    return {app: row.app, user: row.uid?.toString()};
}

/** @param {Identity} row */
function selectionOf(row) {
    return {...ownerOf(row), match: patternOf(row)};
}

/**
 * What the filter asks for. A glob or labels make it a pattern, as statctl takes them. It narrows
 * any patterns of the page's own URL, to which a second `match` would add.
 * @param {Source} source
 */
function filterKeys(source) {
    const filter = chosen('filter').trim(), key = source.scope?.has('match') ? 'pattern' : 'match';
    return /[*?[{]/.test(filter) ? {[key]: filter.replace(/^\{/, '*{')} : {search: filter};
}

/** @param {number} from @param {number} to */
function rangeText(from, to) {
    const decimals = Math.max(0, Math.ceil(3 - Math.log10(to - from)));
    return [from, to].map(time => Number(time.toFixed(Math.min(decimals, 9)))).join('_');
}

// The time axis of the whole page.
class TimeRange {
    /**
     * `text` is the name of a live range, or FROM_TO in Unix seconds. Nothing is older than
     * `oldest`.
     * @param {string} text
     * @param {number} now
     * @param {number} oldest
     */
    constructor(text, now, oldest) {
        const [from, to] = text.split('_').map(Number);
        this.isLive = !(from < to);
        this.name = !this.isLive ? '' : LIVE_RANGES.has(text) ? text : '10m';
        this.seconds = LIVE_RANGES.get(this.name) ?? to - from;
        this.from = this.isLive ? Math.min(Math.max(now - this.seconds, oldest), now - 1e-3) : from;
        this.to = this.isLive ? now : to;
        this.now = now;
    }

    // The keys of a request for figures over the whole range.
    keys() {
        if (!this.isLive) return {since: this.from, until: this.to};
        const isKept = this.seconds <= 36000 || this.name === 'total';
        return isKept ? {over: this.name} : {since: this.now - this.seconds};
    }

    // The same for types of thread, of which fewer horizons are kept ready.
    typeKeys() {
        return !this.isLive || this.name === '10s' || this.name === 'total' ?
            this.keys() :
            {since: this.now - this.seconds};
    }

    // The same for threads and processes, which have no history.
    threadKeys() {
        return {over: this.name === '10s' ? '10s' : 'total'};
    }

    /**
     * The same for a plot of about so many points.
     * @param {number} points
     */
    stepKeys(points = 100) {
        const shortest = (this.to - this.from) / points;
        const step = STEPS.find(step => step >= shortest) ?? Math.ceil(shortest / 3600) * 3600;
        return {since: this.from, until: this.isLive ? undefined : this.to, step};
    }

    /**
     * Scaled about its middle, and moved by a share of its length.
     * @param {number} scale
     * @param {number} shift
     */
    changed(scale, shift) {
        const length = this.to - this.from, middle = this.from + length * (0.5 + shift);
        const to = Math.min(middle + length * scale / 2, this.now);
        return rangeText(to - length * scale, to);
    }

    toString() {
        const decimals = this.to - this.from < 5 ? 3 : 0;
        return formatSpan(this.from, this.to, decimals);
    }
}
