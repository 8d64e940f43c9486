// What Python sends (see payloads.py). The scripts of this folder are joined into one module, and share its scope.

/**
 * @typedef {[number, number]} Point
 * @typedef {[Point, Point]} Line
 *
 * @typedef {{name: string, size: number, level: number, left: number, width: number, color: ?string,
 *   features: string[]}} Bar
 * @typedef {{name: string, color: string, width: number, lefts: number[]}} Ribbon
 * @typedef {{bars: Bar[], ribbons: Ribbon[], depth: number, canUndo: boolean, canRedo: boolean,
 *   classifications: string[]}} Overview
 *
 * @typedef {{name: string, start: number, stop: number, color: ?string}} Band
 * @typedef {{features: string[], nHidden: number, nRows: number, leaves: Band[], splits: Band[], edges: number[],
 *   firstRows: number[], means: DataView}} Heatmap `means` is columns x features, as float32.
 *
 * @typedef {{name: string, color: string, size: number, events: number, median: ?number, times: number[],
 *   survival: number[], lower: number[], upper: number[], censor_times: number[], censor_survival: number[],
 *   at_risk: number[]}} Curve
 * @typedef {{curves?: Curve[], cohort: Curve, time_label: string, last_time: number, ticks: number[],
 *   headline: string, notes: string[], problem?: string}} Survival
 *
 * @typedef {{component: number, title: string, low: number, high: number, features: string[], loadings: number[],
 *   means: (?number)[][], counts: number[]}} Strip
 * @typedef {{features: string[], tips: Point[], label_angles: number[]}} Loadings
 * @typedef {{node: string, isLeaf: boolean, size: number, problem?: string, points: DataView, members: DataView,
 *   x: Strip, y: Strip, loadings: Loadings, line: ?Line, varianceRatios: number[], features: ?string[],
 *   nextNames: string[], nextColors: string[]}} Plot The first of `nextColors` goes to the larger side of a split.
 * @typedef {{means?: DataView, codes?: DataView, names: string[], colors: string[], sizes: number[],
 *   column?: string, features?: string[]}} Paint For each point, either its mean over `features` or its class.
 *
 * @typedef {object} App What the views of one widget share.
 * @property {(trait: string) => any} get
 * @property {(action: string, details?: object) => void} send
 * @property {(names: string[]) => void} select
 * @property {(name: string) => void} toggle
 * @property {(message: string) => void} complain
 * @property {(draw: () => void) => number} drawSoon
 * @property {(row: number) => string} rowName
 * @property {ExpressionScale} scale
 * @property {Tooltip} tooltip
 *
 * @typedef {{element: Element, traits: string[], draw: (changed: Set<string>) => void}} View
 *   A view is drawn when one of its `traits` changes, and when the widget changes size.
 */
