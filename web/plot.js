// Axes, and the frame that every plot is drawn in.

// Plots wait here until they are in the page, where their width is known.
const undrawn = [];

function plot(height, label, draw) {
    const box = html('div', {class: 'plot', style: `height:${height}px`});
    undrawn.push({box, height, label, draw});
    return box;
}

function drawPlots() {
    const plots = undrawn.splice(0);
    const widths = plots.map(entry => Math.max(entry.box.clientWidth, 200));
    plots.forEach(({box, height, label, draw}, i) => {
        const root = svg('svg', {width: widths[i], height, role: 'img', 'aria-label': label});
        draw(new Frame(root, widths[i], height));
        box.append(root);
    });
}

function roundStep(span, count) {
    const rough = span / count;
    const power = 10 ** Math.floor(Math.log10(rough));
    return power * [1, 2, 5, 10].find(factor => factor * power >= rough * 0.999);
}

function binaryStep(span, count) {
    return 2 ** Math.ceil(Math.log2(span / count));
}

// In seconds.
function clockStep(span, count) {
    const steps = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400];
    const round = roundStep(span, count);
    return round <= 10 ?
        round :
        steps.find(step => step >= span / count) ?? 86400 * roundStep(span / 86400, count);
}

// An axis maps values to the range 0 to 1, and back.
function linearAxis(low, high, format, stepOf = roundStep) {
    const span = high > low ? high - low : 1;
    const ticks = count => {
        const step = stepOf(span, count);
        const first = Math.ceil(low / step - 1e-9);
        const length = Math.floor((low + span) / step + 1e-9) - first + 1;
        return Array.from({length: Math.min(length || 0, 50)}, (_, i) => (first + i) * step)
            .map(value => [value, format(value, step)]);
    };
    return {at: value => (value - low) / span, value: at => low + at * span, ticks};
}

function logAxis(low, high, format, base = 10) {
    const span = Math.log(high / low) || 1;
    const ticks = count => {
        const powers = [];
        for (let power = base ** Math.floor(Math.log(low) / Math.log(base)); power <= high * 1.001;
             power *= base)
            powers.push(power);
        const factors = base === 10 && powers.length * 3 <= count + 3 ? [1, 2, 5] : [1];
        const values = powers.flatMap(power => factors.map(factor => factor * power))
                           .filter(value => value >= low * 0.999 && value <= high * 1.001);
        const every = Math.ceil(values.length / count);
        return values.filter((_, i) => i % every === 0).map(value => [value, format(value)]);
    };
    return {
        at: value => Math.log(value / low) / span,
        value: at => low * Math.exp(at * span),
        ticks
    };
}

// Takes in zero, and leaves a little room above the greatest value.
function valueAxis(low, high, unit, suffix = '') {
    return linearAxis(Math.min(low, 0), Math.max(high, 0) * 1.08,
        value => value === 0 ? '0' : formatBrief(value, unit) + suffix,
        unit === 'bytes' ? binaryStep : roundStep);
}

class Frame {
    constructor(root, width, height) {
        Object.assign(this, {root, left: 64, right: width - 20, top: 16, bottom: height - 22});
    }

    // The vertical axis may be null.
    axes(across, up) {
        Object.assign(this, {across, up});
        for (const [value, text] of up?.ticks(Math.max(4, (this.bottom - this.top) / 40)) ?? []) {
            const y = Math.round(this.y(value)) + 0.5;
            this.add('line', {class: 'grid', x1: this.left, x2: this.right, y1: y, y2: y});
            this.add('text', {x: this.left - 6, y: y + 4, 'text-anchor': 'end'}, text);
        }
        for (const [value, text] of across.ticks(Math.max(2, (this.right - this.left) / 68))) {
            const x = Math.round(this.x(value)) + 0.5;
            this.add('line', {class: 'grid', x1: x, x2: x, y1: this.top, y2: this.bottom + 3});
            this.add('text', {x, y: this.bottom + 16, 'text-anchor': 'middle'}, text);
        }
        const y = this.bottom + 0.5;
        this.add('line', {class: 'axis', x1: this.left, x2: this.right, y1: y, y2: y});
    }

    x(value) {
        return this.left +
            Math.min(1, Math.max(0, this.across.at(value))) * (this.right - this.left);
    }

    y(value) {
        return this.bottom - this.up.at(value) * (this.bottom - this.top);
    }

    add(tag, attributes, text) {
        return this.root.appendChild(svg(tag, attributes, text));
    }

    line(points, attributes) {
        const d = points.map(([x, y]) => `${this.x(x).toFixed(1)},${this.y(y).toFixed(1)}`);
        return d.length && this.add('path', {d: 'M' + d.join('L'), ...attributes});
    }

    // From the bottom up to `y`, and never too thin to see.
    bar(from, to, y, attributes) {
        const x = this.x(from), height = Math.max(this.bottom - y, 1.5);
        const width = Math.max(this.x(to) - x, 1.5);
        return this.add('rect', {x, y: this.bottom - height, width, height, ...attributes});
    }

    caption(value, text, kind) {
        const x = this.x(value), room = text.length * 3.2;
        const anchor = x + room > this.right + 18 ? 'end' : x - room < 0 ? 'start' : 'middle';
        this.add('text', {class: kind, x, y: this.top - 5, 'text-anchor': anchor}, text);
    }

    pixelOf(event) {
        return event.clientX - this.root.getBoundingClientRect().left;
    }

    valueAt(event) {
        const at = (this.pixelOf(event) - this.left) / (this.right - this.left);
        return this.across.value(Math.min(1, Math.max(0, at)));
    }

    // Describes the item whose span, [from, to], is nearest to the pointer.
    hover(items, spanOf, describe, onClick) {
        const cursor = this.add('line', {class: 'cursor', y1: this.top, y2: this.bottom});
        const nearest = event => {
            const at = this.pixelOf(event);
            const distance = item =>
                Math.max(this.x(spanOf(item)[0]) - at, at - this.x(spanOf(item)[1]));
            return items.reduce((best, item) => distance(item) < distance(best) ? item : best);
        };
        const onpointermove = event => {
            const item = nearest(event), x = sumOf(spanOf(item), end => this.x(end)) / 2;
            fill(cursor, {x1: x, x2: x, style: 'visibility:visible'}, []);
            showTip(event, ...describe(item));
        };
        const onpointerleave = () => {
            cursor.removeAttribute('style');
            hideTip();
        };
        if (items.length) fill(this.root, {onpointermove, onpointerleave}, []);
        if (items.length && onClick)
            fill(this.root, {class: 'clickable', onclick: event => onClick(nearest(event))}, []);
    }

    // Calls back with the range that the pointer is dragged across.
    drag(onRange) {
        let start = null, shade = null;
        const range = event => [start, this.valueAt(event)].sort((a, b) => a - b);
        const onpointerdown = event => {
            start = this.valueAt(event);
            this.root.setPointerCapture(event.pointerId);
        };
        const onpointermove = event => {
            shade?.remove();
            shade = start === null ? null : this.bar(...range(event), this.top, {class: 'chosen'});
        };
        const onpointerup = event => {
            const [from, to] = start === null ? [0, 0] : range(event);
            start = null;
            if (this.x(to) - this.x(from) > 4) onRange([from, to]);
        };
        fill(this.root, {class: 'draggable', onpointerdown, onpointermove, onpointerup}, []);
    }
}
