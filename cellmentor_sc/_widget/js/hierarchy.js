// The hierarchical overview: a Sankey diagram whose nodes choose what the PCA view shows.

/** @param {App} app @returns {View} */
function hierarchyView(app) {
  const BAR = 16;
  const LEAF_BAR = 20;
  const LEVEL = 54;
  const LEVELS_IN_VIEW = 4;
  const picture = svg("svg");
  const body = html("div", { class: "cms-body cms-scrolls" }, picture);
  const leaves = html("div", { class: "cms-leaves" });
  const note = html("span", { class: "cms-note" }, "Click a node to open it");
  const element = panel("hierarchy", "Hierarchy", note, body, leaves);

  function draw() {
    /** @type {Overview} */
    const { bars, ribbons, depth } = app.get("_overview");
    const isOpen = (bar) => bar.name === app.get("_plot").node;
    const open = (bar) => () => app.send("show", { node: bar.name });
    const y = (level) => 3 + level * LEVEL;
    // The height comes first, because a scroll bar takes some of the width.
    fill(picture, { height: y(depth) + (depth ? LEAF_BAR + 3 : 70) });
    const width = body.clientWidth;
    const x = linear(0, 1, 3, width - 3);
    const isHardToFind = (bar) => depth > LEVELS_IN_VIEW || textWidth(bar.name, picture) > bar.width * width - 4;
    const listed = bars.filter((bar) => bar.color && isHardToFind(bar));
    refill(leaves, listed.map((bar) => leafButton(bar, isOpen(bar), open(bar))));
    refill(
      fill(picture, { width }),
      ribbons.map((ribbon) => svg("path", { class: "cms-ribbon", fill: ribbon.color, d: outline(ribbon, x, y) })),
      bars.map((bar) => features(bar, x, y(bar.level) + BAR + 13, width)),
      bars.map((bar) => node(bar, x, y(bar.level), isOpen(bar), open(bar))),
      !depth && svg("text", { class: "cms-empty", x: width / 2, y: 56 }, "No splits yet. Drag across the PCA plot."),
    );
  }

  /** @param {Ribbon} ribbon */
  function outline({ lefts, width }, x, y) {
    const bend = (from, to, top, bottom) => `L${from},${top}C${from},${(top + bottom) / 2} ${to},${(top + bottom) / 2} ${to},${bottom}`;
    const levels = lefts.slice(1).map((_, level) => level);
    const down = levels.map((n) => bend(x(lefts[n]), x(lefts[n + 1]), y(n) + BAR, y(n + 1)));
    const up = levels.map((n) => bend(x(lefts[n + 1] + width), x(lefts[n] + width), y(n + 1), y(n) + BAR));
    return `M${x(lefts[0])},${y(0) + BAR}${down.join("")}${up.reverse().join("")}Z`;
  }

  /** @param {Bar} bar */
  function node(bar, x, top, pressed, open) {
    const left = x(bar.left);
    const width = Math.max(x(bar.left + bar.width) - left, 3);
    const height = bar.color ? LEAF_BAR : BAR;
    const size = `n = ${formatCount(bar.size)}`;
    const label = `${bar.name} · ${formatCount(bar.size)}`;
    const behaviour = { ...pressable(bar.name, pressed, open), ...app.tooltip.on(bar.name, size, ...bar.features) };
    const ink = bar.color && isLight(bar.color) ? "#000" : "#fff";
    const text = textWidth(label, picture) <= width - 4 ? label : fitted(bar.name, width - 2, picture);
    return svg(
      "g",
      { class: "cms-node", "aria-label": `${bar.name}, ${size}`, ...behaviour },
      svg("rect", { x: left, y: top, width, height, rx: 2, fill: bar.color ?? "#5c6470" }),
      svg("text", { x: left + width / 2, y: top + height / 2, style: { fill: ink } }, text),
    );
  }

  /** @param {Bar} bar */
  function features(bar, x, top, width) {
    const lines = bar.features.map((line) => fitted(line, width - 8, picture));
    const wide = Math.max(0, ...lines.map((line) => textWidth(line, picture)));
    const left = clamp(x(bar.left + bar.width / 2) - wide / 2, 4, width - wide - 4);
    return lines.map((line, n) => svg("text", { class: "cms-features", x: left, y: top + 13 * n }, line));
  }

  /** For a leaf that is scrolled out of view, or too narrow to carry its name. @param {Bar} bar */
  function leafButton(bar, pressed, onclick) {
    const attributes = { type: "button", tabindex: 0, "data-name": bar.name, "aria-pressed": String(pressed), onclick };
    return html("button", attributes, swatch(bar.color), bar.name, html("small", {}, formatCount(bar.size)));
  }

  function isLight(color) {
    const [red, green, blue] = channels(color);
    return 0.3 * red + 0.59 * green + 0.11 * blue > 125;
  }

  return { element, traits: ["_overview", "_plot"], draw };
}
