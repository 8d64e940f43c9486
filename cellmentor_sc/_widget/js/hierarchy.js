// The hierarchical overview: a Sankey diagram whose nodes choose what the PCA view shows.

/** @param {App} app @returns {View} */
function hierarchyView(app) {
  const BAR = 16;
  const LEAF_BAR = 20;
  const MIX = 8;
  const LEVEL = 50;
  const LEVELS_IN_VIEW = 3;
  const picture = svg("svg");
  const body = html("div", { class: "cms-body cms-scrolls" }, picture);
  const leaves = html("div", { class: "cms-leaves cms-scrolls" });
  const note = html("span", { class: "cms-note" }, "Click a node to open it");
  const element = panel("hierarchy", "Hierarchy", note, body, leaves);
  const y = (level) => 3 + level * LEVEL;
  const isOpen = (bar) => bar.id === app.get("plot").basis.node;
  const opener = (bar) => () => app.send(`open ${bar.name}`, "open", { node: bar.id });
  /** The classes of the chosen column in a leaf. @returns {Share[]} */
  const mixOf = (bar) => app.get("paint").mixes?.[bar.id] ?? [];

  function draw(changed) {
    /** @type {Overview} */
    const { bars, ribbons, depth } = app.get("overview");
    // The height comes first, because a scroll bar takes some of the width.
    fill(picture, { height: y(depth) + (depth ? LEAF_BAR + MIX + 4 : 70) });
    const isHardToFind = (bar) => depth > LEVELS_IN_VIEW || textWidth(bar.name, picture) > bar.width * body.clientWidth - 6;
    refill(leaves, bars.filter((bar) => bar.color && isHardToFind(bar)).map(leafButton));
    const width = body.clientWidth;
    const x = linear(0, 1, 3, width - 3);
    refill(
      fill(picture, { width }),
      ribbons.map((ribbon) => svg("path", { class: "cms-ribbon", fill: app.leafColor(ribbon.color), d: outline(ribbon, x) })),
      bars.map((bar) => features(bar, x, width)),
      bars.map((bar) => node(bar, x, width)),
      !depth && svg("text", { class: "cms-empty", x: width / 2, y: 56 }, "No splits yet. Drag across the PCA plot."),
    );
    if (changed.has("plot") || changed.has("size")) revealOpen(bars);
  }

  /** A leaf that is listed is shown there, and the diagram turns to the split that made it. @param {Bar[]} bars */
  function revealOpen(bars) {
    const [open, listed] = [bars.find(isOpen), leaves.querySelector("[aria-pressed=true]")];
    const number = bars.findIndex((bar) => bar.id === (listed ? (open.parent ?? open.id) : open?.id));
    reveal(leaves, listed);
    reveal(body, picture.querySelectorAll(".cms-node")[number], LEVEL - BAR);
  }

  /** @param {Ribbon} ribbon */
  function outline({ lefts, width }, x) {
    const bend = (from, to, top, bottom) => `L${from},${top}C${from},${(top + bottom) / 2} ${to},${(top + bottom) / 2} ${to},${bottom}`;
    const levels = lefts.slice(1).map((_, level) => level);
    const down = levels.map((n) => bend(x(lefts[n]), x(lefts[n + 1]), y(n) + BAR, y(n + 1)));
    const up = levels.map((n) => bend(x(lefts[n + 1] + width), x(lefts[n] + width), y(n + 1), y(n) + BAR));
    return `M${x(lefts[0])},${y(0) + BAR}${down.join("")}${up.reverse().join("")}Z`;
  }

  /** @param {Bar} bar */
  function node(bar, x, room) {
    const [left, top] = [x(bar.left), y(bar.level)];
    const [width, height] = [Math.max(x(bar.left + bar.width) - left, 3), bar.color ? LEAF_BAR : BAR];
    const color = bar.color ? app.leafColor(bar.color) : "#5c6470";
    const label = `${bar.name} · ${formatCount(bar.size)}`;
    const fits = textWidth(label, picture) <= width - 4;
    const centred = { x: left + width / 2, y: top + height / 2, style: { fill: inkOn(color) } };
    const inside = () => svg("text", centred, fits ? label : fitted(bar.name, width - 2, picture));
    const behaviour = { ...pressable(bar.name, isOpen(bar), opener(bar)), ...tooltip(bar) };
    return svg(
      "g",
      { class: "cms-node", "aria-label": `${bar.name}, n = ${formatCount(bar.size)}`, ...behaviour },
      svg("rect", { class: "cms-bar", x: left, y: top, width, height, rx: 2, fill: color }),
      fits || bar.color ? inside() : tag(label, left, width, top, room),
      mix(bar, left, width, top + height + 2),
    );
  }

  /** An inner node has its level to itself, so a name that does not fit on it can stand beside it. */
  function tag(label, left, width, top, room) {
    const text = fitted(label, room - 16, picture);
    const wide = textWidth(text, picture) + 10;
    const start = clamp(left + width / 2 > room / 2 ? left - wide : left + width, 2, room - wide - 2);
    return [
      svg("rect", { class: "cms-bar cms-tag", x: start, y: top, width: wide, height: BAR, rx: 2 }),
      svg("text", { x: start + wide / 2, y: top + BAR / 2 }, text),
    ];
  }

  function mix(bar, left, width, top) {
    let passed = 0;
    return mixOf(bar).map(([, color, size]) => {
      const start = left + (width * passed) / bar.size;
      passed += size;
      return svg("rect", { class: "cms-mix", x: start, y: top, width: (width * size) / bar.size, height: MIX, fill: color });
    });
  }

  function tooltip(bar) {
    const commonest = mixOf(bar).toSorted((one, other) => other[2] - one[2]).slice(0, 5);
    const counts = commonest.map(([name, , size]) => `${name}: ${formatCount(size)}`);
    return app.tooltip.on(bar.name, `n = ${formatCount(bar.size)}`, ...bar.features, ...counts);
  }

  /** @param {Bar} bar */
  function features(bar, x, width) {
    const lines = bar.features.map((line) => fitted(line, width - 8, picture));
    const wide = Math.max(0, ...lines.map((line) => textWidth(line, picture)));
    const left = clamp(x(bar.left + bar.width / 2) - wide / 2, 4, width - wide - 4);
    return lines.map((line, n) => svg("text", { class: "cms-features", x: left, y: y(bar.level) + BAR + 10 + 13 * n }, line));
  }

  /** For a leaf that is scrolled out of view, or too narrow to carry its name. @param {Bar} bar */
  function leafButton(bar) {
    const attributes = { type: "button", tabindex: 0, "data-name": bar.name, "aria-pressed": String(isOpen(bar)), onclick: opener(bar) };
    const mark = svg("svg", { class: "cms-swatch" }, svg("rect", { width: 9, height: 9, fill: app.leafColor(bar.color) }), mix(bar, 0, 9, 0.5));
    return html("button", { ...attributes, ...tooltip(bar) }, mark, bar.name, " ", html("small", {}, formatCount(bar.size)));
  }

  return { element, shows: ["overview", "plot", "paint"], draw };
}
