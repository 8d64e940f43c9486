// The line on the PCA plot: drawn by dragging, and moved by its ends or its middle, with the mouse or the arrow keys.

class Divider {
  static LABEL = { LINE_HEIGHT: 14, LEAST_ROOM: 100 };

  /** In the units of the PCs. @type {?Line} */
  line = null;
  editable = false;

  /** @param {Element} frame The plot's area. @param {() => void} onchange @param {() => void} onconfirm */
  constructor(frame, onchange, onconfirm) {
    Object.assign(this, { frame, onchange, onconfirm });
    this.tints = [0, 1].map(() => svg("polygon", { class: "cms-tint" }));
    this.stroke = svg("line", { class: "cms-line" });
    this.grip = svg("line", { class: "cms-grip", ...this.#moves([0, 1], "Divider") });
    this.ends = [0, 1].map((end) => svg("circle", { class: "cms-end-point", r: 6, ...this.#moves([end], `Divider end ${end + 1}`) }));
    this.labels = [0, 1].map(() => svg("text", { class: "cms-side-name" }));
    this.controls = svg("g", { "data-lock": "plot" }, this.grip, this.ends);
    this.element = svg("g", { class: "cms-divider" }, this.tints, this.stroke, this.labels, this.controls);
  }

  /** @param {?Line} line */
  set(line) {
    this.line = line;
    this.onchange();
  }

  /** Start a new line at a `pointerdown` on the plot. */
  begin(press) {
    drag(press, this.frame, (from, to) => this.#setPixels([from, to]), this.focus);
  }

  /** Give the line the keyboard. */
  focus = () => this.grip.focus({ preventScroll: true });

  /** Whether the line parts left from right, more than top from bottom. */
  get isUpright() {
    const [[x1, y1], [x2, y2]] = this.#pixels(this.line);
    return Math.abs(y2 - y1) > Math.abs(x2 - x1);
  }

  /** The line as Python takes it. However it was drawn, its first side is then the left or the upper one. */
  get directed() {
    const [from, to] = this.line;
    const axis = this.isUpright ? 1 : 0;
    return !this.editable || to[axis] > from[axis] ? [from, to] : [to, from];
  }

  /** Mark each point 0 if it is on the first side and 1 if not, and count both. */
  sides(points, codes) {
    const [[x1, y1], [x2, y2]] = this.directed;
    const [dx, dy] = [x2 - x1, y2 - y1];
    let second = 0;
    for (let n = 0; n < codes.length; n++) {
      second += codes[n] = +(dx * (points[2 * n + 1] - y1) <= dy * (points[2 * n] - x1));
    }
    return [codes.length - second, second];
  }

  /** @param {string[]} names Of the first and the second side. @param {?string[]} colors To tint them. */
  draw(names, colors) {
    this.element.style.visibility = this.line ? "" : "hidden";
    this.controls.style.visibility = this.editable ? "" : "hidden";
    if (!this.line) return;
    this.#handles().forEach(([cx, cy], end) => fill(this.ends[end], { cx, cy }));
    const { along, first, last, length } = this.#chord(this.directed);
    const [[x1, y1], [x2, y2]] = [along(first - 4000 / length), along(last + 4000 / length)];
    [this.stroke, this.grip].forEach((line) => fill(line, { x1, y1, x2, y2 }));
    const [left, top] = along(first + (last - first) * (this.isUpright ? 0.88 : 0.4));
    [1, -1].forEach((sign, side) => {
      // On a screen, y points down, so the left of (dx, dy) is (dy, -dx).
      const [outX, outY] = [sign * (y2 - y1), sign * (x1 - x2)];
      fill(this.tints[side], { points: [x1, y1, x2, y2, x2 + outX, y2 + outY, x1 + outX, y1 + outY], fill: colors?.[side] ?? "none" });
      const step = 13 / Math.hypot(outX, outY);
      this.#label(this.labels[side], first < last ? names[side] : "", [left + step * outX, top + step * outY], [outX, outY]);
    });
  }

  /** Write a name inside the plot, from a place beside the line and away from it. @param {Point} place @param {Point} away */
  #label(element, name, [left, top], [outX, outY]) {
    const { LINE_HEIGHT, LEAST_ROOM } = Divider.LABEL;
    const { frame } = this;
    const endsThere = outX < -1;
    const lines = wrapped(name, Math.max((endsThere ? left : frame.clientWidth - left) - 3, LEAST_ROOM), frame, 13.5);
    const [width, height] = [Math.max(...lines.map((line) => textWidth(line, frame, 13.5))), LINE_HEIGHT * (lines.length - 1)];
    const x = clamp(endsThere ? left - width : left, 3, frame.clientWidth - width - 3) + (endsThere ? width : 0);
    const y = clamp(outY < -Math.abs(outX) / 3 ? top - height : top, 9, frame.clientHeight - height - 9);
    element.style.textAnchor = endsThere ? "end" : "start";
    refill(element, lines.map((line, n) => svg("tspan", { x, y: y + n * LINE_HEIGHT }, line)));
  }

  #pixels(line) {
    return line.map(([x, y]) => [this.x(x), this.y(y)]);
  }

  /** Where a line enters and leaves the plot, with its own two points at 0 and 1 `along` it. */
  #chord(line) {
    const [from, to] = this.#pixels(line);
    const crossings = [this.frame.clientWidth, this.frame.clientHeight].map((size, axis) =>
      [7, size - 7].map((edge) => clamp((edge - from[axis]) / (to[axis] - from[axis] || 1e-9), -1e4, 1e4)),
    );
    const first = Math.max(...crossings.map((pair) => Math.min(...pair)));
    const last = Math.min(...crossings.map((pair) => Math.max(...pair)));
    const along = (share) => from.map((start, axis) => start + share * (to[axis] - start));
    return { along, length: Math.hypot(to[0] - from[0], to[1] - from[1]), ...(first < last ? { first, last } : { first: 0, last: 0 }) };
  }

  /** The ends in pixels. One that lies beyond the plot is slid along the line into it, where it can be taken. */
  #handles() {
    const { along, first, last } = this.#chord(this.line);
    const [start, stop] = [Math.max(first, 0), Math.min(last, 1)];
    return (start < stop ? [start, stop] : first < last ? [first, last] : [0, 1]).map(along);
  }

  /** Rounded well below a pixel, so that the replayed call is short. */
  #setPixels(ends) {
    const round = (scale, place) => {
      const digits = 1 - Math.floor(Math.log10(Math.abs(scale.invert(1) - scale.invert(0))));
      return +scale.invert(place).toFixed(clamp(digits, 0, 12));
    };
    const [from, to] = ends.map(([left, top]) => [round(this.x, left), round(this.y, top)]);
    if (from[0] !== to[0] || from[1] !== to[1]) this.set([from, to]);
  }

  #moves(moved, label) {
    const shift = (start, dx, dy) => this.#setPixels(start.map(([x, y], end) => (moved.includes(end) ? [x + dx, y + dy] : [x, y])));
    const onpointerdown = (press) => {
      const start = this.#handles();
      drag(press, this.frame, (from, to) => shift(start, to[0] - from[0], to[1] - from[1]));
    };
    const onkeydown = (event) => {
      const step = event.shiftKey ? 10 : 2;
      const arrow = { ArrowLeft: [-step, 0], ArrowRight: [step, 0], ArrowUp: [0, -step], ArrowDown: [0, step] }[event.key];
      if (arrow) shift(this.#handles(), ...arrow);
      else if (event.key === "Enter") this.onconfirm();
      else if (event.key === "Escape") this.set(null);
      else return;
      event.preventDefault();
    };
    return { tabindex: 0, role: "button", "aria-label": `${label}: arrow keys move it`, onpointerdown, onkeydown };
  }
}
