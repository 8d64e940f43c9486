// The loadings plot. A click toggles a feature, and a brush adds all whose tips it covers.

/** @param {App} app @returns {View} */
function loadingsView(app) {
  const LABEL_ROOM = 44;
  const LABEL_HEIGHT = 8.5;
  const picture = svg("svg", { onpointerdown, "aria-label": "Loadings" });
  const brush = svg("rect", { class: "cms-brush" });
  const element = html("div", { class: "cms-loadings" }, picture);
  /** @type {{name: string, x: number, y: number}[]} */
  let tips = [];

  function onpointerdown(press) {
    const box = (from, to) => {
      const [x, y] = [0, 1].map((axis) => Math.min(from[axis], to[axis]));
      return { x, y, width: Math.abs(to[0] - from[0]), height: Math.abs(to[1] - from[1]) };
    };
    const select = (from, to) => {
      const { x, y, width, height } = box(from, to);
      const covered = tips.filter((tip) => tip.x >= x && tip.x <= x + width && tip.y >= y && tip.y <= y + height);
      fill(brush, { width: 0, height: 0 });
      if (covered.length) app.send("select features", "select", { names: covered.map((tip) => tip.name) });
    };
    drag(press, picture, (from, to) => fill(brush, box(from, to)), select);
  }

  function draw() {
    /** @type {Plot} */
    const { loadings } = app.get("plot");
    if (!loadings) return refill(picture);
    const [cx, cy] = [element.clientWidth / 2, element.clientHeight / 2];
    const radius = Math.min(cx, cy) - LABEL_ROOM;
    const selection = app.get("selection").inTree;
    const state = (name) => (selection.length && !selection.includes(name) ? "cms-vector cms-greyed" : "cms-vector");
    tips = loadings.features.map((name, n) => ({ name, x: cx + radius * loadings.tips[n][0], y: cy - radius * loadings.tips[n][1] }));

    // A small ring has no room for every label, so the longer vectors keep theirs.
    const taken = [];
    const labelled = loadings.label_angles.map((angle, n) => {
      if (taken.some((other) => Math.cos(other - angle) > Math.cos(LABEL_HEIGHT / (radius + 8)))) return null;
      taken.push(angle);
      const { name, x, y } = tips[n];
      const [left, top] = [cx + (radius + 5) * Math.cos(angle), cy - (radius + 5) * Math.sin(angle)];
      const flipped = Math.cos(angle) < 0;
      const transform = `translate(${left},${top}) rotate(${(flipped ? 180 : 0) - (angle * 180) / Math.PI})`;
      return [
        svg("line", { class: "cms-leader", x1: x, y1: y, x2: left, y2: top }),
        svg("line", { class: state(name), x1: cx, y1: cy, x2: x, y2: y }),
        featureLabel(app, name, fitted(name, LABEL_ROOM + 4, picture, 9), { transform, tabindex: -1, style: { textAnchor: flipped ? "end" : "start" } }),
      ];
    });
    const dots = tips.map(({ name, x, y }, n) => {
      const behaviour = { onclick: () => app.toggle(name), ...app.tooltip.on(name) };
      return svg("circle", { class: state(name), "data-name": name, cx: x, cy: y, r: labelled[n] ? 2.8 : 1.8, ...behaviour });
    });
    refill(
      picture,
      svg("text", { class: "cms-tick cms-end", x: 2 * cx - 2, y: 2 * cy - 6 }, "Loadings"),
      svg("circle", { class: "cms-grid", cx, cy, r: radius }),
      labelled,
      dots.reverse(),
      brush,
    );
  }

  return { element, shows: ["plot", "selection"], draw };
}
