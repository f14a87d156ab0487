// Plots, drawn by dygraphs. Those over time share the page's range and one cursor.

const LABEL_ROOM_PX = 44;
const DRAG_MIN_PX = 8;
/** @type {Map<PlotElement, Dygraph>} */
const graphs = new Map();

/** @param {Plot} spec */
function plot(spec) {
    const dots = (spec.dots ??
        []).filter(dot => dot.time >= spec.range.from && dot.time <= spec.range.to + 1);
    const links = dots.map(dot => html('a', {
        class: dot.isChosen ? 'dot chosen' : 'dot',
        href: dot.href,
        'aria-label': visible(dot.label),
        onpointermove: event => {
            event.stopPropagation();
            showTip(event, dot.label, [['Click', 'to see why']]);
        }
    }));
    const keys = spec.range ? 'arrows read it, + and - zoom, Shift and arrows move the range' :
                              'arrows read it, Enter chooses';
    return html('div', {
        id: spec.id,
        class: 'plot',
        tabindex: 0,
        role: 'group',
        'aria-label': visible(`${spec.label}; ${keys}`),
        plot: {...spec, dots}
    },
        html('div', {class: 'drawn', style: `height:${spec.height ?? 170}px`}),
        html('div', {class: 'drawn cursor', hidden: true}), links);
}

/** @param {Figures[]} points @param {(point: Figures) => number} valueOf */
function stepsOf(points, valueOf) {
    return (points ?? [])
        .map(point => ({from: point.from, time: point.time, value: valueOf(point)}));
}

/** @param {string} name */
function styleValue(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(name).trim();
}

/** @param {Line} line @param {number} x */
function stepAt(line, x) {
    return line.steps.find(
        step => step.from <= x && (x < step.time || step.from === step.time && x === step.from));
}

/**
 * The x of every edge of a step. Times are rounded, so edges that nearly touch are one.
 * @param {Plot} spec
 */
function edgesOf(spec) {
    const all = spec.lines.flatMap(line => line.steps.flatMap(step => [step.from, step.time]))
                    .sort((a, b) => a - b);
    return all.filter((x, i) => i === all.length - 1 || all[i + 1] - x > (spec.range ? 0.005 : 0));
}

/**
 * dygraphs draws its last column on top, so that is the first line.
 * @param {Plot} spec
 */
function tableOf(spec) {
    /** @param {Line} line @param {number} x */
    const valueAt = (line, x) => {
        const value = stepAt(line, x)?.value;
        return !known(value) ? (spec.range ? NaN : null) :
            spec.log         ? Math.max(value, spec.extent[0]) :
                               value;
    };
    const rows = edgesOf(spec).map(x => [x, ...spec.lines.map(line => valueAt(line, x)).reverse()]);
    return rows.length ? rows : [[spec.range?.from ?? 1, ...spec.lines.map(() => NaN)]];
}

/** @param {number} from @param {number} to @param {number} pixels */
function timeTicks(from, to, pixels) {
    const shortest = (to - from) / Math.max(1, pixels / 95);
    const long =
        [...STEPS, 7200, 10800, 21600, 43200, 86400, 172800, 604800].find(step => step >= shortest);
    const power = 10 ** Math.floor(Math.log10(shortest));
    const step =
        shortest > 0.5 && long || [1, 2, 5, 10].map(n => n * power).find(step => step >= shortest);
    const zone = isDate(from) ? new Date(from * 1000).getTimezoneOffset() * 60 : 0, ticks = [];
    // dygraphs would move a label that is nearer to the end, away from its time.
    const last = to - (to - from) * LABEL_ROOM_PX / pixels;
    for (let n = Math.ceil((from - zone) / step); n * step + zone <= last && ticks.length < 50;
         n++) {
        const v = n * step + zone, decimals = Math.max(0, Math.ceil(-Math.log10(step) - 1e-9));
        const clock = formatClock(v + (isDate(v) ? 10 ** -decimals / 4 : 0), decimals);
        const isMidnight = step >= 3600 && clock === '00:00:00' || step >= 86400;
        ticks.push({
            v,
            label: !isDate(v) || step < 60 ? clock :
                isMidnight                 ? formatDate(v + 7200).slice(5) :
                                             clock.slice(0, 5)
        });
    }
    return ticks;
}

/**
 * @param {number} low
 * @param {number} high
 * @param {number} pixels
 * @param {(value: number) => string} format
 */
function logTicks(low, high, pixels, format) {
    const decades = Math.log10(high / low), ticks = [];
    const multiples = decades * 70 < pixels ? [1, 2, 5] : [1],
          stride = Math.ceil(decades * 22 / pixels);
    for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power += stride)
        for (const v of multiples.map(n => n * 10 ** power))
            if (v >= low && v <= high) ticks.push({v, label: format(v)});
    return ticks;
}

/** @param {Plot} spec */
function valueRangeOf(spec) {
    if (spec.log) return spec.extent;
    const shown = spec.lines.flatMap(line => line.steps)
                      .filter(step => !spec.range ||
                              (step.time > spec.range.from && step.from < spec.range.to));
    const values = [
        ...shown.map(step => step.value), ...spec.extent ?? [], ...spec.dots.map(dot => dot.value)
    ].filter(known);
    return [
        Math.min(0, least(values, value => value) * 1.08),
        spec.top ?? (Math.max(0, greatest(values, value => value)) * 1.08 || 1)
    ];
}

/** @param {Plot} spec @returns {DygraphOptions} */
function optionsOf(spec) {
    const table = tableOf(spec), brief = spec.brief ?? spec.format, rule = styleValue('--rule');
    const [low, high] = valueRangeOf(spec);
    return {
        file: table,
        labels: ['x', ...spec.lines.map((_, i) => `line${i}`)],
        colors: spec.lines.map(line => spec.isPainted ? 'transparent' : styleValue(line.colour))
                    .reverse(),
        dateWindow: spec.range ? [spec.range.from, spec.range.to] :
                                 [table[0][0] / 1.1, table.at(-1)[0] * 1.1],
        stepPlot: Boolean(spec.range),
        drawPoints: !spec.range,
        connectSeparatedPoints: !spec.range,
        stackedGraph: Boolean(spec.stacked),
        stackedGraphNaNFill: 'none',
        fillGraph:
            Boolean(spec.stacked) || (spec.lines.length === 1 && !spec.log && !spec.isPainted),
        fillAlpha: spec.stacked ? 0.75 : 0.15,
        strokeWidth: spec.stacked ? 0.5 : 1.5,
        pointSize: 2,
        legend: 'never',
        showLabelsOnHighlight: false,
        highlightCircleSize: 0,
        interactionModel: {},
        gridLineColor: rule,
        axisLineColor: rule,
        axisLabelFontSize: 11,
        rightGap: 8,
        underlayCallback: (canvas, _, graph) => spec.paint?.(canvas, graph),
        axes: {
            x: {
                logscale: !spec.range,
                axisLabelWidth: 100,
                drawGrid: false,
                ticker: (a, b, pixels) => spec.range ? timeTicks(a, b, pixels) :
                                                       logTicks(a, b, pixels / 3, formatDuration),
            },
            y: {
                logscale: Boolean(spec.log),
                valueRange: [low, high],
                axisLabelWidth: 58,
                pixelsPerLabel: 22,
                labelsKMG2: spec.unit === 'bytes',
                // dygraphs takes this for HTML, so a client's unit must never be in it.
                axisLabelFormatter: brief,
                ticker: spec.log ? (a, b, pixels) => logTicks(a, b, pixels, brief) :
                                   Dygraph.numericTicks,
            },
        },
    };
}

/**
 * dygraphs' own toDomXCoord() does not know of log scales.
 * @param {Dygraph} graph
 * @param {number} x
 */
function pixelOf(graph, x) {
    const area = graph.getArea();
    return area.x + area.w * graph.toPercentXCoord(x);
}

/** @param {PlotElement} element @param {number} from */
function moveCursor(element, from, to = from) {
    const graph = graphs.get(element), [cursor] = findAll(element, '.cursor'),
          area = graph.getArea();
    const [left, right] = [from, to].map(x => pixelOf(graph, x)).sort((a, b) => a - b);
    cursor.hidden = from === null;
    cursor.style.cssText = `left:${left}px;width:${right - left}px;height:${area.h}px`;
}

/**
 * On every plot that shares this one's axis. A `from` of null hides it.
 * @param {PlotElement} element
 * @param {number} from
 */
function moveCursors(element, from, to = from) {
    for (const other of graphs.keys())
        if (other === element || (other.plot.range && element.plot.range))
            moveCursor(other, from, to);
}

/** @param {Plot} spec @param {number} x */
function nearestEdge(spec, x) {
    /** @param {number} edge */
    const distance = edge => Math.abs(Math.log(edge / x));
    return edgesOf(spec).reduce(
        (best, edge) => distance(edge) < distance(best) ? edge : best, Infinity);
}

/**
 * @param {PlotElement} element
 * @param {{clientX: number, clientY: number}} place
 * @param {number} x
 */
function readAt(element, place, x) {
    const spec = element.plot, at = spec.range ? x : nearestEdge(spec, x);
    const steps = spec.lines.map(line => stepAt(line, at)), step = steps.find(Boolean);
    const facts = spec.lines.map(
        (line, i) => [line.name, known(steps[i]?.value) && spec.format(steps[i].value)]);
    const title = !spec.range ? `Windows of ${formatDuration(at)}` :
        step ? `${formatTime(step.from)}, for ${formatDuration((step.time - step.from) * 1e9)}` :
               formatTime(x, 3);
    element.cursorAt = at;
    moveCursors(element, at);
    showTip(place, title, [...facts, ...spec.describe?.(at) ?? []]);
}

/** @param {PlotElement} element */
function stopReading(element) {
    moveCursors(element, null);
    hideTip();
}

/** @param {PlotElement} element @param {KeyboardEvent} event */
function onPlotKey(element, event) {
    const {range, onPick} = element.plot, direction = {ArrowLeft: -1, ArrowRight: 1}[event.key];
    const scale = {'+': 0.5, '=': 0.5, '-': 2}[event.key];
    if (event.target !== element || event.ctrlKey || event.metaKey || event.altKey) return;
    if (range && (scale || (direction && event.shiftKey))) {
        choose({range: range.changed(scale ?? 1, (direction ?? 0) / 2)});
    } else if (direction) {
        const edges = edgesOf(element.plot), box = element.getBoundingClientRect();
        const stops = range ? edges.slice(0, -1) : edges, at = element.cursorAt ?? Infinity;
        const x = (direction > 0 ? stops.find(x => x > at) : stops.filter(x => x < at).at(-1)) ??
            stops.at(direction > 0 ? -1 : 0);
        if (known(x))
            readAt(element, {clientX: box.x + pixelOf(graphs.get(element), x), clientY: box.y}, x);
    } else if (event.key === 'Enter' && onPick && element.cursorAt) {
        onPick(element.cursorAt);
    } else {
        return;
    }
    event.preventDefault();
}

/**
 * One set of handlers serves mouse, pen and touch. A finger that moves up or down scrolls the page.
 * @param {PlotElement} element
 */
function listenTo(element) {
    /** @type {{clientX: number, x: number}} */
    let start = null;
    /** @param {PointerEvent} event */
    const xOf = event => {
        const graph = graphs.get(element), [low, high] = graph.xAxisRange();
        return Math.max(low,
            Math.min(high, graph.toDataXCoord(event.clientX - element.getBoundingClientRect().x)));
    };
    /** @param {PointerEvent} event */
    const isDrag = event =>
        start && element.plot.range && Math.abs(event.clientX - start.clientX) >= DRAG_MIN_PX;
    const end = () => {
        start = null;
        stopReading(element);
    };
    element.addEventListener('pointerdown', event => {
        if (event.button !== 0 || event.target instanceof HTMLAnchorElement) return;
        start = {clientX: event.clientX, x: xOf(event)};
        element.setPointerCapture(event.pointerId);
        readAt(element, event, start.x);
    });
    element.addEventListener('pointermove', event => {
        readAt(element, event, xOf(event));
        if (isDrag(event)) moveCursors(element, start.x, xOf(event));
    });
    element.addEventListener('pointerup', event => {
        const [from, to] = [start?.x, xOf(event)].sort((a, b) => a - b);
        if (isDrag(event)) {
            end();
            if (to - from > 1e-5) choose({range: rangeText(from, to)});
        } else if (start) {
            element.plot.onPick?.(nearestEdge(element.plot, start.x));
        }
        start = null;
    });
    element.addEventListener('pointerleave', event => event.pointerType === 'touch' || end());
    for (const name of ['pointercancel', 'blur']) element.addEventListener(name, end);
    element.addEventListener('keydown', event => onPlotKey(element, event));
}

/** @param {PlotElement} element */
function drawPlot(element) {
    const {file, ...options} = optionsOf(element.plot);
    if (graphs.has(element)) {
        graphs.get(element).resize();
        graphs.get(element).updateOptions({file, ...options});
    } else {
        const [canvas] = findAll(element, '.drawn');
        canvas.style.width = '100%';
        graphs.set(element, new Dygraph(canvas, file, options));
        listenTo(element);
    }
    const graph = graphs.get(element);
    findAll(element, '.dot').forEach((link, i) => {
        const {time, value} = element.plot.dots[i];
        link.style.left = pixelOf(graph, Math.min(time, element.plot.range.to)) + 'px';
        link.style.top =
            graph.toDomYCoord(element.plot.log ? Math.max(value, element.plot.extent[0]) : value) +
            'px';
    });
}

/**
 * After a part of the page has been patched.
 * @param {Element} within
 */
function drawPlots(within) {
    for (const [element, graph] of graphs) {
        if (element.isConnected) continue;
        graph.destroy();
        graphs.delete(element);
        hideTip();
    }
    for (const element of within.querySelectorAll('.plot'))
        drawPlot(/** @type {PlotElement} */ (element));
}

/**
 * Fills the box between two times and two values, at least a pixel each way.
 * @param {CanvasRenderingContext2D} canvas
 * @param {Dygraph} graph
 * @param {number[]} times
 * @param {number[]} values
 */
function paintBox(canvas, graph, [from, to], [low, high]) {
    const area = graph.getArea();
    const [left, right] = [from, to].map(
        x => Math.round(Math.max(area.x, Math.min(area.x + area.w, pixelOf(graph, x)))));
    const [bottom, top] =
        [low, high].map(y => Math.round(Math.max(0, Math.min(area.h, graph.toDomYCoord(y)))));
    canvas.fillRect(left, top, Math.max(1, right - left), Math.max(1, bottom - top));
}
