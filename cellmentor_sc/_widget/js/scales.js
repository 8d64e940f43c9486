// From numbers to places, colours and text.

/** Map `[low, high]` to `[start, stop]`; `invert` maps back. */
function linear(low, high, start, stop) {
  const slope = (stop - start) / (high - low);
  return Object.assign((value) => start + (value - low) * slope, { invert: (place) => low + (place - start) / slope });
}

/** Map the rising `values` to their `places`, and in straight lines between them; `invert` maps back. */
function piecewise(values, places) {
  const map = (from, to) => (value) => {
    const n = clamp(from.findLastIndex((knot) => knot <= value), 0, from.length - 2);
    return linear(from[n], from[n + 1], to[n], to[n + 1])(value);
  };
  return Object.assign(map(values, places), { invert: map(places, values) });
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

/** @param {number[]} channels Red, green and blue, from 0 to 255. */
function isLight([red, green, blue]) {
  return 0.3 * red + 0.59 * green + 0.11 * blue > 125;
}

/** Black or white, to write on a colour. */
function inkOn(color) {
  return isLight(channels(color)) ? "#000" : "#fff";
}

function formatCount(count) {
  return count.toLocaleString("en-US");
}

/** With all its whole digits, and with at least `digits` in all. */
function formatNumber(value, digits = 4) {
  const precision = { maximumFractionDigits: 1, maximumSignificantDigits: digits, roundingPriority: "morePrecision" };
  return (value + 0).toLocaleString("en-US", precision).replace("-", "−");
}

function formatSigned(value) {
  const size = Math.abs(value).toFixed(2);
  return +size ? `${value < 0 ? "−" : "+"}${size}` : size;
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
  const [letters, ending] = [[...text], text.match(text.includes(" ") ? /( and [\d,]+ more)?$/ : /\d{0,3}$/)[0]];
  for (let kept = letters.length - ending.length - 1; kept > 0; kept--) {
    const start = letters.slice(0, kept).join("");
    if (textWidth(`${start}…${ending}`, element, size) > width) continue;
    const space = letters.lastIndexOf(" ", kept);
    return `${space > kept / 2 ? letters.slice(0, space).join("") : start}…${ending}`;
  }
  return "";
}

/** Break a label at its spaces into lines that fit a width. */
function wrapped(text, width, element, size) {
  const lines = [];
  for (const word of text.split(" ")) {
    const fits = lines.length && textWidth(`${lines.at(-1)} ${word}`, element, size) <= width;
    lines.push(fits ? `${lines.pop()} ${word}` : fitted(word, width, element, size));
  }
  return lines;
}
