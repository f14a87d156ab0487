// What the scripts find in the page beside their own names, for the type checker.

declare class Dygraph {
    static numericTicks: Function;
    constructor(element: Element, data: number[][], options: object);
}
