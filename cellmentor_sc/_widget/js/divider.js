// The line on the PCA plot: drawn by dragging, and moved by its ends or its middle, with the mouse or the arrow keys.

class Divider {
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
    this.controls = svg("g", {}, this.grip, this.ends);
    this.element = svg("g", { class: "cms-divider" }, this.tints, this.stroke, this.controls);
  }

  /** @param {?Line} line */
  set(line) {
    this.line = line;
    this.onchange();
  }

  /** Start a new line at a `pointerdown` on the plot. */
  begin(press) {
    if (!this.editable) return;
    const focus = () => this.grip.focus({ preventScroll: true });
    drag(press, this.frame, (from, to) => this.#setPixels([from, to]), focus);
  }

  /** Mark each point 0 if it is on the left of the line and 1 if not, and count both. */
  sides(points, codes) {
    const [[x1, y1], [x2, y2]] = this.line;
    let right = 0;
    for (let n = 0; n < codes.length; n++) {
      right += codes[n] = (x2 - x1) * (points[2 * n + 1] - y1) - (y2 - y1) * (points[2 * n] - x1) > 0 ? 0 : 1;
    }
    return [codes.length - right, right];
  }

  /** @param {string[]} [colors] To tint the left and the right side. */
  draw(colors) {
    this.element.style.visibility = this.line ? "" : "hidden";
    this.controls.style.visibility = this.editable ? "" : "hidden";
    if (!this.line) return;
    const [from, to] = this.#pixels();
    const reach = 4000 / Math.hypot(to[0] - from[0], to[1] - from[1]);
    const [dx, dy] = [(to[0] - from[0]) * reach, (to[1] - from[1]) * reach];
    const ends = { x1: from[0] - dx, y1: from[1] - dy, x2: from[0] + dx, y2: from[1] + dy };
    fill(this.stroke, ends);
    fill(this.grip, ends);
    [from, to].forEach(([cx, cy], end) => fill(this.ends[end], { cx, cy }));
    // On a screen, y points down, so the left of (dx, dy) is (dy, -dx).
    [1, -1].forEach((sign, side) => {
      const { x1, y1, x2, y2 } = ends;
      const points = [x1, y1, x2, y2, x2 + sign * dy, y2 - sign * dx, x1 + sign * dy, y1 - sign * dx];
      fill(this.tints[side], { points, fill: colors?.[side] ?? "none" });
    });
  }

  /** The ends in pixels. One that lies beyond the plot is slid along the line into it, where it can be taken. */
  #pixels() {
    const [from, to] = this.line.map(([x, y]) => [this.x(x), this.y(y)]);
    let [first, last] = [0, 1];
    [this.frame.clientWidth, this.frame.clientHeight].forEach((size, axis) => {
      const crossings = [7, size - 7].map((edge) => (edge - from[axis]) / (to[axis] - from[axis]));
      [first, last] = [Math.max(first, Math.min(...crossings)), Math.min(last, Math.max(...crossings))];
    });
    const along = (share) => from.map((start, axis) => start + share * (to[axis] - start));
    return first < last ? [along(first), along(last)] : [from, to];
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
      const start = this.#pixels();
      drag(press, this.frame, (from, to) => shift(start, to[0] - from[0], to[1] - from[1]));
    };
    const onkeydown = (event) => {
      const step = event.shiftKey ? 10 : 2;
      const arrow = { ArrowLeft: [-step, 0], ArrowRight: [step, 0], ArrowUp: [0, -step], ArrowDown: [0, step] }[event.key];
      if (arrow) shift(this.#pixels(), ...arrow);
      else if (event.key === "Enter") this.onconfirm();
      else if (event.key === "Escape") this.set(null);
      else return;
      event.preventDefault();
    };
    return { tabindex: 0, role: "button", "aria-label": `${label}: arrow keys move it`, onpointerdown, onkeydown };
  }
}
