// The colours of scaled values, on light and on dark paper.

/** Blue below zero and red above. */
class ExpressionScale {
  /** @param {Scale} scale */
  constructor({ stops, limit, clip }) {
    Object.assign(this, { stops, limit, clip });
    this.colors = Array.from({ length: 65 }, (_, step) => {
      const place = (step / 64) * (stops.length - 1);
      const [below, above] = [Math.floor(place), Math.ceil(place)].map((stop) => channels(stops[stop]));
      const mixed = below.map((part, channel) => Math.round(part + (above[channel] - part) * (place % 1)));
      return `#${mixed.map((part) => part.toString(16).padStart(2, "0")).join("")}`;
    });
  }

  /** The place of a value in `colors`. */
  index(value) {
    return Math.round(((clamp(value / this.limit, -1, 1) + 1) / 2) * (this.colors.length - 1));
  }

  color(value) {
    return this.colors[this.index(value)];
  }

  /** A scaled value in words, so that nobody takes it for their own. */
  describe(value) {
    const isClipped = this.clip !== null && Math.abs(value) > this.clip - 1e-4;
    return `Scaled: ${formatSigned(value)}${isClipped ? " (clipped)" : ""}`;
  }

  /** A small colour bar with its limits. */
  key() {
    const bar = html("span", { class: "cms-ramp", style: { background: `linear-gradient(90deg, ${this.stops})` } });
    return html("span", { class: "cms-key" }, `scaled ≤ −${this.limit}`, bar, `≥ +${this.limit}`);
  }
}

/**
 * The heatmaps' `cells` lose their darkest colours on dark paper. A point stands alone on the paper, where pale yellow
 * would vanish, so `points` are grey at zero. A leaf or a point that is to have no colour is `neutral` or `dimmed`.
 * @param {Scale} scale @param {Element} paper @returns {Colors}
 */
function themedColors(scale, paper) {
  const onLight = isLight(getComputedStyle(paper).backgroundColor.match(/[\d.]+/g));
  const points = onLight ? ["#173f8a", "#4f8fd0", "#a8a8a8", "#f0703c", "#a50026"] : ["#8cc6ff", "#4f8ad0", "#707070", "#dd6038", "#ff8f70"];
  return {
    cells: new ExpressionScale({ ...scale, stops: onLight ? scale.stops : scale.stops.slice(1, -1) }),
    points: new ExpressionScale({ ...scale, stops: points }),
    neutral: onLight ? "#c2c2c2" : "#777777",
    dimmed: onLight ? "#dcdcdc" : "#3d3d3d",
  };
}
