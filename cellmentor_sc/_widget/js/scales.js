// From numbers to places, colours and text.

/** Map `[low, high]` to `[start, stop]`; `invert` maps back. */
function linear(low, high, start, stop) {
  const slope = (stop - start) / (high - low);
  return Object.assign((value) => start + (value - low) * slope, { invert: (place) => low + (place - start) / slope });
}

/** About `count` round numbers between two limits. */
function ticks(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => +((first + n) * step).toPrecision(6));
}

function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

/** @param {string} color Such as "#0072b2". */
function channels(color) {
  return [1, 3, 5].map((start) => parseInt(color.slice(start, start + 2), 16));
}

function formatCount(count) {
  return count.toLocaleString("en-US");
}

function formatSigned(value) {
  return `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;
}

const ruler = document.createElement("canvas").getContext("2d");

/** The width of a label inside an element, in pixels. */
function textWidth(text, element, size = 10.5) {
  ruler.font = `${size}px ${getComputedStyle(element).fontFamily}`;
  return ruler.measureText(text).width;
}

/**
 * Cut a label short until it fits a width, or leave it out. A closing count is kept, and so is the closing number of
 * a single word, which tells KRT5 from KRT14. Of several words, whole ones are kept if they fill most of the room.
 */
function fitted(text, width, element, size) {
  if (textWidth(text, element, size) <= width) return text;
  const [letters, ending] = [[...text], text.match(text.includes(" ") ? /( \+[\d,]+)?$/ : /\d{0,3}$/)[0]];
  for (let kept = letters.length - ending.length - 1; kept > 0; kept--) {
    const start = letters.slice(0, kept).join("");
    if (textWidth(`${start}…${ending}`, element, size) > width) continue;
    const space = letters.lastIndexOf(" ", kept);
    return `${space > kept / 2 ? letters.slice(0, space).join("") : start}…${ending}`;
  }
  return "";
}

/** Blue, yellow and red about zero. */
class ExpressionScale {
  /** @param {{stops: string[], limit: number}} scale */
  constructor({ stops, limit }) {
    Object.assign(this, { stops, limit });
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

  /** A small colour bar with its limits. */
  key() {
    const bar = html("span", { class: "cms-ramp", style: { background: `linear-gradient(90deg, ${this.stops})` } });
    return html("span", { class: "cms-key" }, `−${this.limit}`, bar, `+${this.limit}`);
  }
}
