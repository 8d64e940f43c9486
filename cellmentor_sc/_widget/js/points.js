// The points of the PCA plot, on a canvas.

class PointCloud {
  /** Above this many, points are written straight into pixels, which is quick enough to follow a drag. */
  static MOST_CIRCLES = 4000;

  canvas = html("canvas");

  /** @param {Float32Array} points As x, y, x, y… @param {Function} x @param {Function} y */
  place(points, x, y, width, height) {
    this.count = points.length / 2;
    this.places = points.map((value, n) => (n % 2 ? y(value) : x(value)));
    this.context = sizeCanvas(this.canvas, width, height);
    this.image = this.context.createImageData(this.canvas.width, this.canvas.height);
  }

  /** @param {ArrayLike<number>} codes Each point's place in `colors`. @param {string[]} colors */
  paint(codes, colors, outlined) {
    if (this.count > PointCloud.MOST_CIRCLES) this.#paintPixels(codes, colors);
    else this.#paintCircles(codes, colors, outlined);
  }

  /** The number of the point under the pointer, or -1. @param {Point} place */
  nearest([left, top]) {
    let [best, least] = [-1, 8 ** 2];
    for (let n = 0; n < this.count; n++) {
      const distance = (this.places[2 * n] - left) ** 2 + (this.places[2 * n + 1] - top) ** 2;
      if (distance < least) [best, least] = [n, distance];
    }
    return best;
  }

  #paintCircles(codes, colors, outlined) {
    const { context, places } = this;
    const radius = this.count > 1500 ? 1.8 : this.count > 300 ? 2.4 : 3.2;
    context.clearRect(0, 0, this.canvas.width / window.devicePixelRatio, this.canvas.height / window.devicePixelRatio);
    Object.assign(context, { globalAlpha: outlined ? 1 : 0.8, strokeStyle: "#0006", lineWidth: 0.5 });
    for (let n = 0; n < this.count; n++) {
      context.fillStyle = colors[codes[n]];
      context.beginPath();
      context.arc(places[2 * n], places[2 * n + 1], radius, 0, 2 * Math.PI);
      context.fill();
      if (outlined) context.stroke();
    }
  }

  #paintPixels(codes, colors) {
    const { image, places } = this;
    const ratio = window.devicePixelRatio;
    const side = Math.max(1, Math.round((this.count > 40000 ? 1 : 2) * ratio));
    const palette = new Uint32Array(new Uint8Array(colors.flatMap((color) => [...channels(color), 255])).buffer);
    const pixels = new Uint32Array(image.data.buffer).fill(0);
    for (let n = 0; n < this.count; n++) {
      const corner = Math.floor(places[2 * n + 1] * ratio) * image.width + Math.floor(places[2 * n] * ratio);
      for (let down = 0; down < side; down++) {
        for (let across = 0; across < side; across++) pixels[corner + down * image.width + across] = palette[codes[n]];
      }
    }
    this.context.putImageData(image, 0, 0);
  }
}
