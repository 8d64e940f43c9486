// The binned heatmaps along the two axes of the PCA plot, and the feature labels that all views share.

/** A feature's name, which selects it. With a selection, the others are greyed. @param {App} app */
function featureLabel(app, name, text, attributes) {
  const selection = app.get("selection").inTree;
  const greyed = selection.length > 0 && !selection.includes(name);
  const behaviour = { ...pressable(name, selection.includes(name), () => app.toggle(name)), ...app.tooltip.on(name) };
  return svg("text", { class: `cms-label${greyed ? " cms-greyed" : ""}`, "aria-label": name, ...behaviour, ...attributes }, text);
}

/** @param {App} app @param {"x" | "y"} axis @returns {View} */
function stripView(app, axis) {
  const picture = svg("svg");
  const element = html("div", { class: `cms-strip cms-strip-${axis}` }, picture);

  function draw() {
    /** @type {Strip | undefined} */
    const strip = app.get("plot")[axis];
    if (!strip) return refill(picture);
    const { clientWidth: width, clientHeight: height } = element;
    const [length, breadth] = axis === "x" ? [width, height] : [height, width];
    const { cells: scale } = app.get("colors");
    const [value, place] = [linear(0, strip.counts.length, strip.low, strip.high), linear(...rangeInView(app, axis), 0, length)];
    const edge = (n) => clamp(place(value(n)), 0, length);
    const slot = Math.min(breadth / strip.features.length, 26);

    const cell = (feature, n) => {
      const mean = strip.means[feature][n];
      const bin = edge(n + 1) - edge(n);
      if (bin < 1) return null;
      const box =
        axis === "x"
          ? { x: edge(n), y: feature * slot, width: bin - 0.75, height: slot - 0.75 }
          : { x: feature * slot, y: height - edge(n + 1), width: slot - 0.75, height: bin - 0.75 };
      if (mean === null) return svg("rect", { class: "cms-empty-bin", ...box });
      const tooltip = app.tooltip.on(strip.features[feature], scale.describe(mean), `Mean of ${formatCount(strip.counts[n])} in this bin`);
      return svg("rect", { fill: scale.color(mean), ...box, ...tooltip });
    };
    const label = (name, feature) => {
      const middle = (feature + 0.5) * slot;
      // The gap is a space, as Firefox hears a click only on a character.
      const loading = svg("tspan", { class: "cms-loading" }, ` ${formatSigned(strip.loadings[feature])}`);
      const spot = axis === "x" ? { x: -5, y: middle } : { transform: `translate(${middle},-5) rotate(-90)` };
      return featureLabel(app, name, [fitted(name, axis === "x" ? element.offsetLeft - 38 : 56, picture, 10), loading], spot);
    };
    refill(picture, strip.features.map((name, feature) => [label(name, feature), strip.counts.map((_, n) => cell(feature, n))]));
  }

  return { element, shows: ["plot", "selection", "zoom"], draw };
}
