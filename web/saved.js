// Answers the page's requests from the replies inside a saved page, as the daemon would.

/**
 * The replies of a page, or of a file that `statctl run --json` wrote. Null if it is neither.
 * @param {string} text
 */
function repliesIn(text) {
    try {
        const page = new DOMParser().parseFromString(text, 'text/html').getElementById('data');
        const data = JSON.parse(page?.textContent ?? text.slice(text.indexOf('{')));
        const replies = data.replies ?? {
            get: data.get ?? data,
            'mmu/process': data.mmu ??
                {
                    rows: []
                }
        };
        return replies.get.rows.every((/** @type {Row} */ row) => row.name && row.over) ? replies :
                                                                                          null;
    } catch {
        return null;
    }
}

/** @param {string} glob */
function globToRegExp(glob) {
    /** @type {Record<string, string>} */
    const parts = {'*': '.*', '?': '.'};
    const source = glob.replace(/\[!?\]?[^\]]*\]|[^\w]/g,
        part => part.length > 1 ? part.replace(/\\/g, '\\\\').replace(/^\[!/, '[^') :
                                  parts[part] ?? '\\' + part);
    return new RegExp(`^${source}${/[*?[]/.test(glob) ? '' : '(\\..*)?'}$`, 's');
}

/**
 * A test of rows, for a pattern as statctl takes it.
 * @param {string} pattern
 * @returns {(row: Row) => boolean}
 */
function matcherOf(pattern) {
    const [, glob, labels = ''] = pattern.match(/^([^{]*)(\{.*)?$/s);
    const terms =
        [...labels.matchAll(/([^\s{,!=]+)\s*(!?=)\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,}]*))/g)];
    if (labels && !labels.endsWith('}')) throw new Refusal(`bad pattern "${pattern}": it has no }`);
    const name = globToRegExp(glob || '*');
    return row => name.test(row.name) && terms.every(([, key, sign, quoted, bare]) => {
        const value = quoted?.replace(/\\(.)/g,
                          (_, c) => c === 'n' ? '\n' :
                              c === 't'       ? '\t' :
                                                c) ??
            bare;
        return ((row.labels?.[key] ?? '') === value) === (sign === '=');
    });
}

/** @param {Row} row @param {string} search */
function isFound(row, search) {
    const labels = Object.entries(row.labels ?? {}).map(([key, value]) => ` ${key}=${value}`);
    const texts =
        row.name ? [row.name + labels.join('')] : [row.app, row.thread, row.type, row.group];
    return texts.some(text => text?.toLowerCase().includes(search.toLowerCase())) ||
        (!row.name && [row.tid, row.pid].includes(Number(search)));
}

/**
 * As row_figure() in web/top_rows.c.
 * @param {any} row
 * @param {string} name
 * @returns {number}
 */
function sortFigure(row, name) {
    if (row.points) return sumOf(row.points, point => sortFigure(point, name));
    if (name === 'mmu') return worstMmu(windowOf(row, USUAL_WINDOW));
    if (name.startsWith('state:')) return figuresOf(row).counters?.[name.slice(6)]?.share;
    const value = figureOf(row, name);
    return value instanceof Object ? sumOf(Object.values(value), count => count) : value;
}

/**
 * @template T
 * @param {T[]} rows
 * @param {string} sort
 */
function sortedBy(rows, sort) {
    const sign = sort.startsWith('-') ? -1 : 1;
    const keyed =
        rows.map(row => ({row, key: sign * (sortFigure(row, sort.replace(/^-/, '')) ?? NaN)}));
    const unknown = keyed.filter(({key}) => !known(key));
    return [...keyed.filter(({key}) => known(key)).sort((a, b) => a.key - b.key), ...unknown].map(
        ({row}) => row);
}

/**
 * As spread_percentiles_of() in stats/histogram.c: the middle of the rank's bucket.
 * @param {Figures[]} points
 * @param {Figures} extremes
 */
function joinHistograms(points, {min, max}) {
    const byLow = new Map();
    for (const [low, high, count] of points.flatMap(point => point.buckets ?? []))
        byLow.set(low, [low, high, count + (byLow.get(low)?.[2] ?? 0)]);
    const buckets = [...byLow.values()].sort((a, b) => a[0] - b[0]),
          all = sumOf(buckets, bucket => bucket[2]);
    /** @param {number} thousandths */
    const percentile = thousandths => {
        const rank = Math.ceil(all * thousandths / 1000);
        let reached = 0;
        const [low, high] = buckets.find(bucket => (reached += bucket[2]) >= rank) ?? [];
        return rank === all ? max :
            rank === 1      ? min :
                              Math.max(min, Math.min(max, Math.ceil((low + high) / 2)));
    };
    return {
        buckets,
        p50: percentile(500),
        p90: percentile(900),
        p99: percentile(990),
        p999: percentile(999)
    };
}

/** @param {Bucket} bucket */
function octavesOf([low]) {
    return Math.log2(1 + low);
}

/**
 * A power of two, so that it can be told again from the merged buckets.
 * @param {Bucket[]} buckets
 * @param {number} bins
 */
function binsPerOctave(buckets, bins) {
    return 2 **
        Math.floor(Math.log2(
            bins / Math.max(1, greatest(buckets, octavesOf) - least(buckets, octavesOf))));
}

/**
 * For plots, as row_merge_buckets() in web/top_rows.c. Returns new figures.
 * @param {Figures[]} allFigures
 * @param {number} bins
 */
function withMergedBuckets(allFigures, bins) {
    const perOctave = binsPerOctave(allFigures.flatMap(figures => figures.buckets ?? []), bins);
    return allFigures.map(figures => {
        const merged = new Map();
        for (const bucket of figures.buckets ?? []) {
            const bin = Math.floor(octavesOf(bucket) * perOctave),
                  [low, , count] = merged.get(bin) ?? [bucket[0], 0, 0];
            merged.set(bin, [low, bucket[1], count + bucket[2]]);
        }
        return {...figures, buckets: [...merged.values()]};
    });
}

/**
 * Percentiles are known only where the page had room for whole histograms.
 * @param {Row} row
 * @param {Figures[]} points
 * @param {number} seconds
 * @param {boolean} hasWholeBuckets
 */
function joinSeriesPoints(row, points, seconds, hasWholeBuckets) {
    /** @param {string} name */
    const sum = name => sumOf(points, point => point[name]);
    const valued = points.filter(point => known(point.avg));
    const extremes = {
        min: least(points, point => point.min),
        max: greatest(points, point => point.max)
    };
    if (row.kind === 'counter') return {sum: sum('sum'), rate: sum('sum') / seconds};
    if (row.kind === 'ratio')
        return {
            numerator: sum('numerator'),
            denominator: sum('denominator'),
            value: sum('numerator') / sum('denominator')
        };
    if (isSampled(row))
        return {
            ...extremes,
            ...hasWholeBuckets && joinHistograms(points, extremes),
            count: sum('count'),
            sum: sum('sum'),
            rate: sum('count') / seconds,
            avg: sum('sum') / sum('count')
        };
    return {
        ...extremes,
        avg: sumOf(valued, point => point.avg * point.seconds) /
            sumOf(valued, point => point.seconds)
    };
}

/** @param {Figures[]} points */
function joinStatePoints(points) {
    const counters = Object.create(null), all = sumOf(points, point => point.thread_seconds);
    for (const [name, {ns, entries}] of points.flatMap(point => Object.entries(point.counters))) {
        const state = counters[name] ??= {ns: 0, entries: 0};
        Object.assign(state, {
            ns: state.ns + ns,
            entries: state.entries + entries,
            share: (state.ns + ns) / all / 1e9
        });
    }
    return {counters, thread_seconds: all};
}

/** @param {Figures[]} points */
function joinMmuPoints(points) {
    const worst = new Map();
    for (const window of points.flatMap(point => point.mmu).filter(window => known(window.value))) {
        const before = worst.get(window.window_ns) ?? window;
        worst.set(window.window_ns, {
            ...(window.value < before.value ? window : before),
            exact: window.exact && before.exact,
            bmu: least([window, before], each => each.bmu),
            thread_value: least([window, before], each => each.thread_value),
            thread_exact: window.thread_exact && before.thread_exact,
        });
    }
    /** @param {string} name */
    const sum = name => sumOf(points, point => point[name]);
    return {pauses: sum('pauses'), paused_ns: sum('paused_ns'), mmu: [...worst.values()]};
}

/**
 * A saved run has the MMU only by process. Sums are unknown if some processes were left out.
 * @param {Reply} reply
 */
function joinProcesses({rows, total}) {
    const apps = new Map(rows.map(row => [`${row.uid} ${row.app}`, row]));
    const joined = [...apps.values()].map(({app, user, uid}) => {
        const all = rows.filter(row => row.app === app && row.uid === uid).map(figuresOf);
        const figures = {...joinMmuPoints(all), seconds: greatest(all, each => each.seconds)};
        return {
            app,
            user,
            uid,
            over:
                {total: total > rows.length ? {...figures, pauses: null, paused_ns: null} : figures}
        };
    });
    return {rows: joined};
}

/**
 * An app may have ended long before its run did, so its seconds alone do not reach back to its
 * start.
 * @param {Row[]} rows Of every reply.
 * @param {number} end
 */
function startOfRun(rows, end) {
    const dated = rows.filter(row => figuresOf(row).mmu?.some(each => known(each.worst_time)));
    const starts = [
        end - Math.max(1, greatest(rows, row => figuresOf(row).seconds)),
        ...listedPauses({rows: dated}).map(pause => pause.from),
        ...rows.map(row => row.time - (row.kind === 'phase' ? row.value / 1e9 : 0)),
    ];
    return least(starts.filter(known), start => start);
}

class SavedSource {
    /** @param {Record<string, Reply>} replies */
    constructor(replies) {
        this.isLive = false;
        this.replies = replies;
        /** @type {Map<Reply, Map<string, Row>>} An index of each reply that has points. */
        this.courses = new Map();
        if (replies['mmu/process']) replies['mmu/app'] ??= joinProcesses(replies['mmu/process']);
    }

    hasOneApp() {
        return this.status().rows.length === 1;
    }

    // What the page has left out, in words.
    omissions() {
        const names = {
            get: 'series',
            'states/thread': 'threads',
            'states/type': 'thread types',
            'mmu/app': 'apps with pauses',
            'mmu/process': 'processes with pauses'
        };
        return Object.entries(names).flatMap(([key, name]) => {
            const {rows, total} = this.replies[key] ?? {};
            return total > rows?.length ?
                `${formatNumber(rows.length)} of ${formatNumber(total)} ${name}` :
                [];
        });
    }

    // A page that was made from a file or a saved run has no apps or times in its status.
    status() {
        if (known(this.replies.status?.since)) return this.replies.status;
        const replies = Object.values(this.replies), rows = replies.flatMap(reply => reply.rows);
        const apps = new Map(rows.map(({app, user, uid}) => [`${uid} ${app}`, {app, user, uid}]));
        const file = this.replies['mmu/file']?.rows[0];
        const time = file ? secondsOf(file, file.end) : replies[0].time ?? Date.now() / 1000;
        const since = file ? secondsOf(file, file.start) : startOfRun(rows, time);
        return {
            ...this.replies.status,
            rows: this.replies.status?.rows.length ? this.replies.status.rows : [...apps.values()],
            time,
            since
        };
    }

    /** @param {string} op @param {Keys} keys */
    replyFor(op, keys) {
        const by = keys.apps ? '/apps' : keys.by ? '/' + keys.by : '';
        const isFile = op === 'mmu' && !keys.step && (keys.by === 'app' || keys.pauses);
        if (op === 'status') return this.status();
        return (isFile && this.replies['mmu/file']) ||
            this.replies[op + by + (keys.by && keys.step ? '/points' : '')];
    }

    /**
     * A row over a part of the saved time, from its points.
     * @param {string} op
     * @param {Row} row
     * @param {Keys} keys
     * @returns {Row}
     */
    narrowed(op, row, keys) {
        /** @param {Row} each */
        const identity = each =>
            op === 'get' ? seriesKey(each) : `${each.uid} ${each.app} ${each.type}`;
        const stepped = this.replies[op === 'get' ? 'history' : `${op}/${keys.by}/points`];
        if (!this.courses.has(stepped))
            this.courses.set(stepped, new Map(stepped?.rows.map(each => [identity(each), each])));
        const course = this.courses.get(stepped).get(identity(row)),
              points = course?.points.filter(point => overlaps(point, keys));
        if (!points && op !== 'get') return row;
        if (!points?.length) return {...row, value: null, over: {range: {}}};
        const seconds = sumOf(points, point => point.seconds);
        const figures = points.length === 1 ? points[0] :
            op === 'get' ? joinSeriesPoints(row, points, seconds, course.has_whole_buckets) :
            op === 'mmu' ? joinMmuPoints(points) :
                           joinStatePoints(points);
        return {
            ...row,
            value: null,
            over: {range: {...figures, seconds, from: points[0].from, to: points.at(-1).time}}
        };
    }

    /** @param {string} op @param {Keys} keys */
    async ask(op, keys = {}) {
        /** @type {Reply} */
        const reply = this.replyFor(op, keys) ?? {rows: []};
        const matchers = [keys.match ?? []].flat().map(matcherOf);
        let rows = reply.rows.filter(row => (!keys.app || row.app === keys.app) &&
                (!keys.user || [String(row.uid), row.user].includes(keys.user)) &&
                (!keys.kind || [keys.kind].flat().includes(row.kind)) &&
                (!keys.phase_kind || row.phase_kind === keys.phase_kind) &&
                (!matchers.length || matchers.some(matches => matches(row))) &&
                (!keys.search || isFound(row, keys.search)));
        if (keys.step)
            rows = rows.map(
                row => ({...row, points: row.points.filter(point => overlaps(point, keys))}));
        else if (op === 'worst')
            rows = sortedBy(
                rows.filter(row => !(row.time < keys.since || row.time > keys.until)), '-value');
        else if (known(keys.since))
            rows = rows.map(row => this.narrowed(op, row, keys));
        if (keys.sort) rows = sortedBy(rows, keys.sort);
        const offset = keys.offset ?? 0;
        const page = rows.slice(offset, offset + (keys.limit ?? 100));
        return {
            ...reply,
            total: rows.length,
            rows: keys.bins ? page.map(row => binned(row, keys.bins)) : page
        };
    }
}

/** @param {Row} row @param {number} bins */
function binned(row, bins) {
    if (row.points) return {...row, points: withMergedBuckets(row.points, bins)};
    return {
        ...row,
        over: Object.fromEntries(Object.entries(row.over).map(
            ([name, figures]) => [name, withMergedBuckets([figures], bins)[0]]))
    };
}

/** @param {Figures} point @param {Keys} keys */
function overlaps(point, keys) {
    return point.time > keys.since && !(point.from >= keys.until);
}
