// The PCA plot: its points, its axes, and the split that is being made on it.

/** @param {App} app @returns {View & {dropLine: () => void}} */
function projectionView(app) {
  const MOST_VALUES = 6;
  const cloud = new PointCloud();
  const frame = html("div", { class: "cms-frame" });
  const zoom = zoomControls(app, frame);
  const divider = new Divider(frame, lineMoved, split);
  const dropLine = () => divider.set(null);
  const prune = () => app.send(`prune ${plot.name}`, "prune", { on: plot.basis });
  const bar = new SplitBar({ split, suggest, prune, cancel: dropLine, rename: repaint });
  const verdict = html("div", { class: "cms-verdict", role: "status" });
  const axes = svg("svg", { class: "cms-axes" });
  const hover = { onpointerdown, onpointermove: describe, onpointerleave: app.tooltip.hide };
  const surface = svg("rect", { class: "cms-surface", width: "100%", height: "100%", ...hover });
  fill(frame, {}, [axes, cloud.elements, svg("svg", { class: "cms-over", ...zoom.listeners }, surface, divider.element), verdict]);

  /** @type {Plot} */
  let plot;
  /** @type {Paint} */
  let paint;
  let codes, colors, sides;
  /** The lines that were left unconfirmed, with their names: by the stamp of their rows, and then of their plane. */
  const drafts = {};

  function onpointerdown(press) {
    if (!divider.editable || press.shiftKey) zoom.pan(press);
    else if (!app.locks.refuses("plot")) divider.begin(press);
  }

  async function split() {
    const { name, basis } = plot;
    const { error } = await app.send(`split ${name}`, "split", { on: basis, line: divider.directed, names: bar.names });
    if (!error) delete drafts[basis.rows];
  }

  async function suggest() {
    const { plane, line, isGap, score } = await app.send(`suggest a line for ${plot.name}`, "suggest", { on: plot.basis });
    // Meanwhile, the user may have opened another node.
    if (!line || plane !== plot.basis.plane) return;
    divider.set(line);
    verdict.textContent = isGap ? `A real gap (score ${score.toFixed(2)})` : "No clear gap: this line cuts a continuum";
    if (app.hasFocus() && !document.activeElement.matches("input")) divider.focus();
  }

  function describe(event) {
    const point = event.buttons ? -1 : cloud.nearest(pointer(event, frame));
    if (point < 0) return app.tooltip.hide();
    const features = paint.features ?? [];
    const colour = paint.means ? app.get("colors").points.describe(paint.means[point]) : paint.names[codes[point]];
    const place = [plot.x, plot.y].map((axis, n) => `PC${axis.component} ${formatSigned(plot.points[2 * point + n])}`);
    const question = { view: "plot", start: point, stop: point + 1, features: features.slice(0, MOST_VALUES) };
    app.tooltip.inspect(event, question, features.length > 1 ? `${colour}, the mean of ${features.length}` : colour, place.join(", "));
  }

  function lineMoved() {
    verdict.textContent = "";
    app.keepingFocus(repaint);
  }

  function repaint() {
    const hasLine = Boolean(divider.line) && divider.editable;
    app.set("hasLine", hasLine);
    if (!hasLine) {
      bar.close();
      divider.draw(plot.sideNames, null);
      return cloud.paint(codes, colors);
    }
    const sizes = divider.sides(plot.points, sides);
    // The sides are coloured only while colour means nothing else.
    const next = sizes[0] >= sizes[1] ? plot.nextColors : plot.nextColors.toReversed();
    const tints = paint.means || paint.column ? null : next;
    bar.open(sides, sizes, tints, divider.isUpright);
    divider.draw(bar.names, tints);
    cloud.paint(tints ? sides : codes, tints ?? colors);
  }

  function drawAxes(ranges, width, height) {
    const { x, y } = divider;
    const tick = (value) => String(value).replace("-", "−");
    refill(
      axes,
      ticks(...ranges[0], width / 50).map((value) => [
        svg("line", { class: "cms-grid", x1: x(value), x2: x(value), y2: height }),
        svg("text", { class: "cms-tick", x: x(value), y: height + 9 }, tick(value)),
      ]),
      ticks(...ranges[1], height / 45).map((value) => [
        svg("line", { class: "cms-grid", y1: y(value), y2: y(value), x2: width }),
        svg("text", { class: "cms-tick cms-end", x: -5, y: y(value) }, tick(value)),
      ]),
      svg("text", { class: "cms-title", x: width / 2, y: height + 23 }, plot.x.title),
      svg("text", { class: "cms-title", transform: `translate(-44,${height / 2}) rotate(-90)` }, plot.y.title),
    );
  }

  /** A line and its names belong to their plot, and come back with it. */
  function takePlot() {
    const before = plot?.basis;
    const left = divider.editable && divider.line && { line: divider.line, names: bar.draft };
    plot = app.get("plot");
    divider.editable = plot.isLeaf && !plot.problem;
    bar.offer(plot);
    if (before?.rows === plot.basis.rows && before.plane === plot.basis.plane) return;
    if (before) (drafts[before.rows] ??= {})[before.plane] = left;
    const draft = divider.editable && drafts[plot.basis.rows]?.[plot.basis.plane];
    divider.line = draft ? draft.line : (plot.line ?? null);
    sides = new Uint8Array(plot.size);
    verdict.textContent = left && before.rows === plot.basis.rows ? "Your line is kept on the PCs that you left" : "";
    bar.close();
    if (draft) bar.draft = draft.names;
    app.set("hasLine", false);
  }

  /** Set the points' colours, and return their layers: high values, rare classes and a highlighted one lie on top. */
  function takePaint() {
    const { points: scale, dimmed } = app.get("colors");
    paint = app.get("paint");
    if (paint.means) {
      [codes, colors] = [new Uint16Array(paint.means.length), scale.colors];
      for (let n = 0; n < codes.length; n++) codes[n] = scale.index(paint.means[n]);
      return [...colors.keys()];
    }
    const chosen = paint.names.indexOf(app.get("highlight"));
    const weight = (code) => (code === chosen ? 0 : paint.sizes[code]);
    [codes, colors] = [paint.codes, paint.colors.map((color, code) => (chosen < 0 || code === chosen ? color : dimmed))];
    return [...colors.keys()].sort((one, other) => weight(other) - weight(one));
  }

  function draw(changed) {
    if (changed.has("plot")) takePlot();
    frame.hidden = zoom.element.hidden = Boolean(plot.problem);
    if (plot.problem) return;
    const { clientWidth: width, clientHeight: height } = frame;
    const ranges = [rangeInView(app, "x"), rangeInView(app, "y")];
    Object.assign(divider, { x: linear(...ranges[0], 0, width), y: linear(...ranges[1], height, 0) });
    frame.classList.toggle("cms-drawable", divider.editable);
    const layers = takePaint();
    cloud.layOut(plot.points, divider.x, divider.y, width, height, codes, layers);
    drawAxes(ranges, width, height);
    zoom.draw();
    repaint();
  }

  const element = html("div", { class: "cms-projection" }, bar.element, frame, zoom.element);
  return { element, shows: ["plot", "paint", "zoom", "highlight"], draw, dropLine };
}
