// Numbers and names as people read them, in the same style as statctl's tables.

const GROUPED = new Intl.NumberFormat('en-US');
const UNKNOWN = '\u2013';

/** @param {unknown} value */
function known(value) {
    return typeof value === 'number' && isFinite(value);
}

/** @param {number} value */
function formatNumber(value) {
    if (!known(value)) return UNKNOWN;
    const size = Math.abs(value);
    // Past 2^53 a script no longer has every digit, so it must not print them all.
    if (size > Number.MAX_SAFE_INTEGER || (size > 0 && size < 1e-4)) return value.toExponential(3);
    if (size >= 100 || Number.isInteger(value)) return GROUPED.format(Math.round(value));
    return String(Number(value.toPrecision(3)));
}

/** @param {number} value @param {number} step @param {string[]} names */
function formatScaled(value, step, names) {
    let index = 0;
    for (; index < names.length - 1 && Math.abs(value) >= step - 0.5; index++) value /= step;
    return formatNumber(value) + names[index];
}

/** @param {number} ns */
function formatDuration(ns) {
    if (!known(ns)) return UNKNOWN;
    if (Math.abs(ns) < 120e9)
        return ns === 0 ? '0' : formatScaled(ns, 1000, [' ns', ' \u00b5s', ' ms', ' s']);
    const seconds = Math.round(Math.abs(ns) / 1e9);
    const [big, small, bigName, smallName] = seconds < 3600 ? [60, 1, 'm', 's'] :
        seconds < 86400                                     ? [3600, 60, 'h', 'm'] :
                                                              [86400, 3600, 'd', 'h'];
    const rest = String(Math.floor(seconds % big / small)).padStart(2, '0');
    return `${ns < 0 ? '-' : ''}${Math.floor(seconds / big)}${bigName} ${rest}${smallName}`;
}

/** @param {number} fraction */
function formatPercent(fraction) {
    if (!known(fraction)) return UNKNOWN;
    if (fraction > 0 && fraction < 0.0005) return '<0.1 %';
    if (fraction < 1 && fraction >= 0.9995) return '>99.9 %';
    return (fraction * 100).toFixed(1) + ' %';
}

/**
 * For an axis.
 * @param {number} share
 */
function formatShare(share) {
    return `${formatNumber(Number((share * 100).toPrecision(3)))} %`;
}

/** @param {number} value @param {string} unit */
function formatValue(value, unit) {
    if (!known(value)) return UNKNOWN;
    if (unit === 'ns') return formatDuration(value);
    if (unit === 'bytes')
        return formatScaled(value, 1024, [' B', ' KiB', ' MiB', ' GiB', ' TiB', ' PiB']);
    return formatNumber(value) + (unit ? ' ' + unit : '');
}

/** @param {number} value @param {string} unit */
function formatRate(value, unit) {
    return known(value) ? formatValue(value, unit) + '/s' : UNKNOWN;
}

/**
 * For an axis, where there is little room.
 * @param {number} value
 * @param {string} unit
 */
function formatBrief(value, unit) {
    if (unit === 'ns' || unit === 'bytes') return formatValue(value, unit);
    return formatScaled(value, 1000, ['', 'k', 'M', 'G', 'T', 'P', 'E']);
}

/** @param {string} name @param {number} value @param {Row} row */
function formatFigure(name, value, row) {
    if (name === 'count' || name === 'open') return formatNumber(value);
    if (name === 'oldest_open_ns') return formatDuration(value);
    if (name.startsWith('rate')) return formatRate(value, isSampled(row) ? null : row.unit);
    if (name === 'value' && row.kind === 'ratio' && value <= 1) return formatPercent(value);
    return formatValue(value, row.unit);
}

/** @param {number} number */
function twoDigits(number) {
    return String(number).padStart(2, '0');
}

/**
 * A file of pauses may count its seconds from the program's start.
 * @param {number} seconds
 */
function isDate(seconds) {
    return seconds > 1e8;
}

/** @param {number} seconds */
function formatDate(seconds) {
    const date = new Date(seconds * 1000);
    return `${date.getFullYear()}-${twoDigits(date.getMonth() + 1)}-${twoDigits(date.getDate())}`;
}

/**
 * All times are in the browser's zone, which the header names.
 * @param {number} seconds
 */
function formatClock(seconds, decimals = 0) {
    if (!isDate(seconds)) return `${seconds.toFixed(decimals)} s`;
    const date = new Date(Math.floor(seconds) * 1000);
    const parts = [date.getHours(), date.getMinutes(), date.getSeconds()].map(twoDigits);
    const fraction = String(Math.floor(seconds % 1 * 10 ** decimals)).padStart(decimals, '0');
    return parts.join(':') + (decimals ? '.' + fraction : '');
}

/**
 * With the date, unless that is today's.
 * @param {number} seconds
 */
function formatTime(seconds, decimals = 0) {
    if (!known(seconds)) return UNKNOWN;
    const hasDate = isDate(seconds) && formatDate(seconds) !== formatDate(Date.now() / 1000);
    return (hasDate ? formatDate(seconds) + ' ' : '') + formatClock(seconds, decimals);
}

/**
 * After a start with a date, an end with none would seem to be of that day, and not of today.
 * @param {number} from
 * @param {number} to
 */
function formatSpan(from, to, decimals = 0) {
    const isOneDay = !isDate(from) || formatDate(from) === formatDate(to);
    const date = isOneDay ? '' : formatDate(to) + ' ';
    return `${formatTime(from, decimals)} to ${date}${formatClock(to, decimals)}`;
}

/** @param {number} seconds */
function formatZone(seconds) {
    const minutes = -new Date(seconds * 1000).getTimezoneOffset(), size = Math.abs(minutes);
    return 'UTC' +
        (size ? `${minutes < 0 ? '-' : '+'}${twoDigits(Math.floor(size / 60))}:${
                    twoDigits(size % 60)}` :
                '');
}

/** @param {number} value @param {boolean} isExact */
function formatMmu(value, isExact) {
    return (known(value) && isExact === false ? '~' : '') + formatPercent(value);
}

/** @param {number} n @param {string} noun */
function formatCount(n, noun) {
    return `${formatNumber(n)} ${noun}${n === 1 ? '' : 's'}`;
}

/**
 * Spells out what is invisible or would reorder the text around it.
 * @param {unknown} text
 */
function visible(text) {
    return String(text).replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu,
        c => c === '\n' ? '\\n' : '\\u' + c.charCodeAt(0).toString(16).padStart(4, '0'));
}

/** @param {Identity} row */
function labelsText(row) {
    const labels = Object.entries(row.labels ?? {}).map(([k, v]) => `${k}=${JSON.stringify(v)}`);
    return labels.length ? `{${labels.join(',')}}` : '';
}

/** @param {Identity} row */
function seriesName(row) {
    return row.name + labelsText(row);
}

/** @param {Identity} row */
function threadName(row) {
    const parts = row.type ? [row.type, row.id] : [row.thread];
    const name = parts.filter(part => (part ?? '') !== '').join(' ');
    return [name, known(row.tid) && `tid ${row.tid}`].filter(Boolean).join(', ') || 'other threads';
}

/** @param {Identity} row */
function isSampled(row) {
    return row.kind === 'sampler' || row.kind === 'phase';
}

/**
 * The figures of the one horizon that was asked for. A saved run has all, and total is shown.
 * @param {Row} row
 */
function figuresOf(row) {
    return row?.over?.total ?? Object.values(row?.over ?? {})[0] ?? {};
}

/** @param {Row} row @param {string} name */
function figureOf(row, name) {
    return figuresOf(row)[name] ?? /** @type {Keys} */ (row)?.[name];
}

/**
 * The time that a row's figures cover.
 * @param {Row} row
 */
function coverageOf(row) {
    const {from, to} = figuresOf(row);
    if (row?.over?.range) return known(from) ? formatSpan(from, to) : '';
    return row?.over?.total ? 'since the start' : `last ${Object.keys(row?.over ?? {})[0]}`;
}

/**
 * @template T
 * @param {T[]} list
 * @param {(item: T) => number} valueOf
 */
function greatest(list, valueOf) {
    return list.reduce((most, item) => Math.max(most, valueOf(item) ?? -Infinity), -Infinity);
}

/**
 * @template T
 * @param {T[]} list
 * @param {(item: T) => number} valueOf
 */
function least(list, valueOf) {
    return list.reduce((most, item) => Math.min(most, valueOf(item) ?? Infinity), Infinity);
}

/**
 * @template T
 * @param {T[]} list
 * @param {(item: T) => number} valueOf
 */
function sumOf(list, valueOf) {
    return list.reduce((sum, item) => sum + (valueOf(item) ?? 0), 0);
}
