// What Python sends (see payloads.py). The scripts of this folder are joined into one module, and share its scope.

/**
 * @typedef {[number, number]} Point
 * @typedef {[Point, Point]} Line
 *
 * @typedef {{id: number, parent: ?number, name: string, size: number, level: number, left: number, width: number,
 *   color: ?string, features: string[]}} Bar
 * @typedef {{name: string, color: string, width: number, lefts: number[]}} Ribbon
 * @typedef {{bars: Bar[], ribbons: Ribbon[], depth: number, classifications: string[],
 *   history: {undo: ?string, redo: ?string, stamp: string}}} Overview
 *
 * @typedef {{name: string, start: number, stop: number, color: ?string}} Band
 * @typedef {{features: string[], nHidden: number, nRows: number, leaves: Band[], splits: Band[], edges: number[],
 *   places: number[], means: Float32Array}} Heatmap `means` is columns x features, and `places` has each edge from 0 to 1.
 *
 * @typedef {{name: string, color: string, size: number, events: number, median: ?number, median_text: string,
 *   times: number[], survival: number[], lower: number[], upper: number[], censor_times: number[], censor_survival: number[],
 *   at_risk: number[]}} Curve
 * @typedef {{curves?: Curve[], cohort: Curve, time_label: string, last_time: number, ticks: number[],
 *   headline: string, notes: string[], problem?: string}} Survival
 *
 * @typedef {{component: number, title: string, low: number, high: number, features: string[], loadings: number[],
 *   means: (?number)[][], counts: number[]}} Strip
 * @typedef {{features: string[], tips: Point[], label_angles: number[]}} Loadings
 * @typedef {{node: number, rows: string, plane?: string, components: number[], features: ?string[]}} Basis
 *   What a plot stands on. A gesture hands it back, so that Python acts on what the user saw, or not at all.
 * @typedef {{name: string, isLeaf: boolean, size: number, basis: Basis, problem?: string, points: Float32Array,
 *   x: Strip, y: Strip, loadings: Loadings, line: ?Line, varianceRatios: number[], sideNames: string[],
 *   nextColors: string[]}} Plot The first of `nextColors` goes to the larger side of a split.
 * @typedef {[name: string, color: string, size: number]} Share
 * @typedef {{means?: Float32Array, features?: string[], codes?: Uint16Array, names?: string[], colors?: string[],
 *   sizes?: number[], column?: string, mixes?: Record<number, Share[]>}} Paint
 *   For each point, either its mean over `features` or its class. With a `column`, also each leaf's mix of classes.
 * @typedef {{stops: string[], limit: number, clip: ?number}} Scale
 * @typedef {{action: string, words?: string, resolve: (reply: Reply) => void}} Asked A gesture on its way.
 * @typedef {{ticket: ?number, error?: string, note?: string}} Reply With whatever else the gesture asked for.
 *
 * @typedef {{cells: ExpressionScale, points: ExpressionScale, neutral: string, dimmed: string}} Colors
 * @typedef {{plane: string, x: number, y: number, size: number}} Zoom
 *
 * @typedef {object} App What the views of one widget share.
 * @property {(name: string) => any} get What Python sent under a name, or what a view has `set`.
 * @property {(name: string, value: any) => void} set
 * @property {(words: string, action: string, details?: object) => Promise<Reply>} send `words` end "Waiting for Python to".
 * @property {Locks} locks
 * @property {(name: string) => void} toggle
 * @property {() => void} undo
 * @property {() => void} redo
 * @property {(color: string) => string} leafColor Grey while colour stands for a column of `obs`.
 * @property {() => boolean} hasFocus
 * @property {(draw: () => void) => void} keepingFocus
 * @property {Tooltip} tooltip
 *
 * @typedef {{element: Element, shows: string[], draw: (changed: Set<string>) => void}} View
 *   A view is drawn when something that it `shows` changes, and when the widget changes size or theme.
 */
