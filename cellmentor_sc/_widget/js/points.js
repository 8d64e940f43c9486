// The points of the PCA plot. A few are circles; a crowd is a grid of dots, which is quick enough to follow a drag.

class PointCloud {
  static MOST_CIRCLES = 4000;
  /** In a crowd, the top layers are still circles while they hold at most this many points, and this share. */
  static RARE = { count: 1000, share: 0.05 };
  static DOT = 2;

  #grid = html("canvas", { class: "cms-dots" });
  #canvas = html("canvas", { class: "cms-circles" });
  elements = [this.#grid, this.#canvas];

  /**
   * Decide what is drawn where.
   * @param {Float32Array} points As x, y, x, y… @param {Function} x @param {Function} y
   * @param {Uint16Array} codes Each point's class. @param {number[]} layers The classes, from the bottom up.
   */
  layOut(points, x, y, width, height, codes, layers) {
    const { MOST_CIRCLES, RARE, DOT } = PointCloud;
    const [left0, top0, slopeX, slopeY] = [x(0), y(0), x(1) - x(0), y(1) - y(0)];
    const [columns, rows] = [width, height].map((size) => Math.max(1, Math.ceil(size / DOT)));
    const depths = new Uint16Array(layers.length);
    layers.forEach((code, depth) => (depths[code] = depth));

    const cells = new Int32Array(codes.length).fill(-1);
    const counts = new Uint32Array(layers.length);
    for (let n = 0; n < codes.length; n++) {
      const [left, top] = [left0 + slopeX * points[2 * n], top0 + slopeY * points[2 * n + 1]];
      if (!(left >= 0 && left < width && top >= 0 && top < height)) continue;
      cells[n] = Math.floor(top / DOT) * columns + Math.floor(left / DOT);
      counts[depths[codes[n]]]++;
    }
    const inView = counts.reduce((sum, count) => sum + count, 0);
    let room = inView <= MOST_CIRCLES ? inView : Math.min(RARE.count, RARE.share * inView);
    const lastOfDots = counts.findLastIndex((count) => (room -= count) < 0);

    const [owners, circles] = [new Int32Array(columns * rows).fill(-1), []];
    for (let n = 0; n < codes.length; n++) {
      const [cell, depth] = [cells[n], depths[codes[n]]];
      if (cell < 0) continue;
      if (depth > lastOfDots) circles.push(n);
      else if (owners[cell] < 0 || depth > depths[codes[owners[cell]]]) owners[cell] = n;
    }
    circles.sort((one, other) => depths[codes[one]] - depths[codes[other]]);

    Object.assign(this.#grid, { width: columns, height: rows });
    Object.assign(this.#grid.style, { width: `${columns * DOT}px`, height: `${rows * DOT}px` });
    const radius = inView > MOST_CIRCLES ? 2.2 : inView > 1500 ? 1.8 : inView > 300 ? 2.4 : 3.2;
    const place = (n) => [x(points[2 * n]), y(points[2 * n + 1])];
    Object.assign(this, { owners, circles, radius, place, width, height, context: sizeCanvas(this.#canvas, width, height) });
  }

  /** @param {ArrayLike<number>} codes Each point's place in `colors`. @param {string[]} colors */
  paint(codes, colors) {
    const { context, owners } = this;
    const palette = new Uint32Array(new Uint8Array(colors.flatMap((color) => [...channels(color), 255])).buffer);
    const dots = new ImageData(this.#grid.width, this.#grid.height);
    const pixels = new Uint32Array(dots.data.buffer);
    for (let cell = 0; cell < owners.length; cell++) if (owners[cell] >= 0) pixels[cell] = palette[codes[owners[cell]]];
    this.#grid.getContext("2d").putImageData(dots, 0, 0);

    context.clearRect(0, 0, this.width, this.height);
    context.globalAlpha = 0.88;
    for (const n of this.circles) {
      context.fillStyle = colors[codes[n]];
      context.beginPath();
      context.arc(...this.place(n), this.radius, 0, 2 * Math.PI);
      context.fill();
    }
  }

  /** The number of the drawn point under the pointer, or -1. A circle comes before the dots beneath it. @param {Point} place */
  nearest([left, top]) {
    let [best, least] = [-1, 8];
    for (const [drawn, lead] of [[this.owners, 0], [this.circles, this.radius]]) {
      for (const n of drawn) {
        if (n < 0) continue;
        const [x, y] = this.place(n);
        const distance = Math.hypot(x - left, y - top) - lead;
        if (distance <= least) [best, least] = [n, distance];
      }
    }
    return best;
  }
}
