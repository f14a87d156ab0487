// Numbers and names as people read them, in the same style as statctl's tables.

const HORIZONS = new Map([
    ['1s', 1], ['10s', 10], ['1m', 60], ['10m', 600], ['1h', 3600], ['10h', 36000],
    ['total', Infinity]
]);
const GROUPED = new Intl.NumberFormat('en-US');
const UNKNOWN = '\u2013';

function known(value) {
    return typeof value === 'number' && isFinite(value);
}

function formatNumber(value) {
    if (!known(value)) return UNKNOWN;
    const size = Math.abs(value);
    // Past 2^53 a script no longer has every digit, so it must not print them all.
    if (size > Number.MAX_SAFE_INTEGER || (size > 0 && size < 1e-4)) return value.toExponential(3);
    if (size >= 100 || Number.isInteger(value)) return GROUPED.format(Math.round(value));
    return String(Number(value.toPrecision(3)));
}

function formatScaled(value, step, names) {
    let index = 0;
    for (; index < names.length - 1 && Math.abs(value) >= step - 0.5; index++) value /= step;
    return formatNumber(value) + names[index];
}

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

function formatPercent(fraction) {
    if (!known(fraction)) return UNKNOWN;
    if (fraction > 0 && fraction < 0.0005) return '<0.1 %';
    if (fraction < 1 && fraction >= 0.9995) return '>99.9 %';
    return (fraction * 100).toFixed(1) + ' %';
}

function formatValue(value, unit) {
    if (!known(value)) return UNKNOWN;
    if (unit === 'ns') return formatDuration(value);
    if (unit === 'bytes')
        return formatScaled(value, 1024, [' B', ' KiB', ' MiB', ' GiB', ' TiB', ' PiB']);
    return formatNumber(value) + (unit ? ' ' + unit : '');
}

function formatRate(value, unit) {
    return known(value) ? formatValue(value, unit) + '/s' : UNKNOWN;
}

// For an axis, where there is little room.
function formatBrief(value, unit) {
    if (unit === 'ns' || unit === 'bytes') return formatValue(value, unit);
    return formatScaled(value, 1000, ['', 'k', 'M', 'G', 'T', 'P', 'E']);
}

function formatClock(seconds, decimals = 0) {
    const options = {hourCycle: 'h23', hour: '2-digit', minute: '2-digit', second: '2-digit'};
    if (decimals) options.fractionalSecondDigits = decimals;
    return new Date(seconds * 1000).toLocaleTimeString('en-GB', options);
}

function formatCount(n, noun) {
    return `${formatNumber(n)} ${noun}${n === 1 ? '' : 's'}`;
}

// Spells out what is invisible or would reorder the text around it.
function visible(text) {
    return String(text).replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu,
        c => c === '\n' ? '\\n' : '\\u' + c.charCodeAt(0).toString(16).padStart(4, '0'));
}

function seriesName(row) {
    const labels = Object.entries(row.labels ?? {}).map(([k, v]) => `${k}=${JSON.stringify(v)}`);
    return row.name + (labels.length ? `{${labels.join(',')}}` : '');
}

// The horizon asked for, or else the next longer one that these rows have.
function horizonOf(rows, wanted) {
    const names = [...HORIZONS.keys()];
    return names.slice(names.indexOf(wanted)).find(name => rows.some(row => row.over?.[name])) ??
        'total';
}

function horizonWords(horizon) {
    return horizon === 'total' ? 'since the start or the last reset' : `over the last ${horizon}`;
}

function greatest(list, valueOf) {
    return list.reduce((most, item) => Math.max(most, valueOf(item) ?? -Infinity), -Infinity);
}

function least(list, valueOf) {
    return list.reduce((most, item) => Math.min(most, valueOf(item) ?? Infinity), Infinity);
}

function sumOf(list, valueOf) {
    return list.reduce((sum, item) => sum + (valueOf(item) ?? 0), 0);
}
