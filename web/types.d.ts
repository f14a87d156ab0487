// The shapes that the scripts pass around, for the type checker. statd-protocol(7) defines those
// that come from the daemon.

/** The keys of a request, or changes to the view. Empty ones are left out. */
type Keys = Record<string, any>;

/** A histogram's low bound, high bound and count. */
type Bucket = number[];

interface MmuWindow {
    window_ns: number;
    value: number;
    bmu?: number;
    exact?: boolean;
    worst_at?: number;
    worst_time?: number;
    worst_phase?: string;
    thread_value?: number;
    thread_exact?: boolean;
}

/** Those of a horizon, a range or a point. */
interface Figures {
    /** Any other field, by its name. */
    [field: string]: any;
    seconds?: number;
    from?: number;
    to?: number;
    time?: number;
    missing?: string;

    count?: number;
    sum?: number;
    min?: number;
    avg?: number;
    max?: number;
    p99?: number;
    buckets?: Bucket[];

    counters?: Record<string, {ns: number, entries: number, share?: number}>;
    thread_seconds?: number;

    mmu?: MmuWindow[];
    pauses?: number;
    paused_ns?: number;
    longest?: {start: number, ns: number, phase: string}[];
}

/** Whose a row is, and of which series. */
interface Identity {
    app?: string;
    user?: string;
    uid?: number;
    pid?: number;
    tid?: number;
    thread?: string;
    type?: string;
    id?: number;
    group?: string;
    alive?: boolean;

    name?: string;
    labels?: Record<string, string>;
    kind?: string;
    phase_kind?: string;
    unit?: string;
    help?: string;
}

/** Something that happened during one of the worst samples. */
interface Part extends Identity {
    start_ns?: number;
    ns?: number;
}

/** A row of any op. */
interface Row extends Identity {
    over?: Record<string, Figures>;
    points?: Figures[];
    has_whole_buckets?: boolean;
    enabled?: boolean;
    value?: number;
    open?: number;
    oldest_open_ns?: number;
    threads?: number;
    processes?: number;
    series?: number;

    mmu?: MmuWindow[];
    worst_thread?: Row;
    open_pauses?: (Identity&{phase: string, age_ns: number})[];
    pause_list?: {start: number, end: number, phase: string, tid: number}[];
    pauses_omitted?: number;
    start?: number;
    end?: number;

    time?: number;
    tag?: number|string;
    parts?: Part[];
    complete?: boolean;
    stacks?: {frames: string[], samples: number}[];
}

interface Reply {
    rows: Row[];
    total?: number;
    time?: number;
    missing?: string;
    warnings?: string[];

    // Of status. That of a saved page has the time that it covers.
    uptime?: number;
    dropped?: Record<string, number>;
    lost?: {from: number, to: number};
    history?: {since: Record<string, number>};
    since?: number;
    until?: number;
}

/** The daemon, or the data inside a saved page. */
interface Source {
    isLive: boolean;
    ask(op: string, keys?: Keys): Promise<Reply>;

    // Of the daemon:
    scope?: URLSearchParams;
    renew?(): void;
    giveUp?(): void;

    // Of a saved page:
    hasOneApp?(): boolean;
    omissions?(): string[];
}

/** All that a section needs to ask for its figures. */
interface Context {
    source: Source;
    status: Reply;
    range: TimeRange;
    apps: Row[];
    /** It has an app only if the view is of just one. */
    owner: {app?: string, user?: string};
    baseline: {source: Source, keys: Keys, name: string};
    appName(row: Identity): string;
}

/** What web/page.c has put in the page. */
interface PageData {
    title: string;
    windows: number[];
    replies?: Record<string, Reply>;
    baseline?: {name: string, replies: Record<string, Reply>};
}

interface Session {
    source?: Source;
    /** The number of the latest drawing. An earlier one changes nothing any more. */
    drawing: number;
    /** Of the last drawing that got all its figures. */
    context?: Context;
    /** Why the latest got none. */
    failure?: string;
    /** It has waited long for them. */
    isLate?: boolean;
    timer?: number;
    baselineFile?: {name: string, source: Source};
}

/** What the overview has found out about an app. */
interface AppSurvey extends Identity {
    processes?: number;
    series?: number;
    mmu?: Row;
    open?: Row;
    crashed?: number;
    dropped?: number;
    reasons?: {weight: number, text: string, href: string}[];
}

/** One pause, with its times in Unix seconds and its length as `value`. */
interface Pause extends Identity {
    phase: string;
    from: number;
    time?: number;
    value?: number;
    isStall?: boolean;
}

type FieldEvent = InputEvent&{target: HTMLInputElement};

interface Attributes extends Keys {
    oninput?(event: FieldEvent): void;
    onchange?(event: FieldEvent): void;
    onpointermove?(event: PointerEvent&{currentTarget: PlotElement}): void;
}

/** What an element may hold. Null and false stand for nothing. */
type Content = Node|string|number|false|Content[];

interface Column<T = any> {
    title: string;
    show(row: T): Content;
    /** The figure that its heading sorts by. */
    sort?: string;
    isText?: boolean;
}

interface MetricTable {
    id: string;
    title: string;
    kind: string[];
    sort: string;
    figures: string[];
}

/** A line of a waterfall. */
interface Bar {
    name: string;
    detail: string;
    colour: string;
    spans: {start: number, ns: number}[];
    href?: string;
}

interface Line {
    name: string;
    /** The name of a variable of the styles. */
    colour: string;
    steps: {from: number, time: number, value: number}[];
}

interface Plot {
    id: string;
    label: string;
    lines: Line[];
    /** Without one, x is a log scale of window lengths. */
    range?: TimeRange;
    format(value: number): string;
    /** For the axis. */
    brief?(value: number): string;
    unit?: string;
    height?: number;
    top?: number;
    /** Values to make room for. */
    extent?: number[];
    log?: boolean;
    stacked?: boolean;
    /** Draws under the lines. */
    paint?(canvas: CanvasRenderingContext2D, graph: Dygraph): void;
    /** The lines are only read out, because paint() draws them. */
    isPainted?: boolean;
    /** More names and values for the tip. */
    describe?(x: number): string[][];
    onPick?(x: number): void;
    dots?: {time: number, value: number, label: string, href: string, isChosen: boolean}[];
}

interface PlotElement extends HTMLElement {
    plot: Plot;
    cursorAt?: number;
}

interface DygraphOptions extends Keys {
    underlayCallback?(canvas: CanvasRenderingContext2D, area: object, graph: Dygraph): void;
    axes?: Record<string, DygraphAxis>;
}

interface DygraphAxis extends Keys {
    ticker(low: number, high: number, pixels: number): object[];
}

/** The part of dygraphs that the page uses. */
declare class Dygraph {
    static numericTicks: DygraphAxis['ticker'];
    constructor(element: Element, data: number[][], options: DygraphOptions);
    destroy(): void;
    getArea(): {x: number, y: number, w: number, h: number};
    resize(): void;
    toDataXCoord(x: number): number;
    toDomYCoord(y: number): number;
    toPercentXCoord(x: number): number;
    updateOptions(options: DygraphOptions): void;
    xAxisRange(): number[];
    yAxisRange(): number[];
}
