// The PCA plot: its points, axes, legend and divider.

/** @param {App} app @returns {View} */
function projectionView(app) {
  const cloud = new PointCloud();
  const frame = html("div", { class: "cms-frame" });
  const divider = new Divider(frame, repaintSoon, confirm);
  const bar = new SplitBar(app, confirm, () => divider.set(null));
  const legend = html("div", { class: "cms-legend cms-scrolls" });
  const verdict = html("div", { class: "cms-verdict", role: "status" });
  const axes = svg("svg", { class: "cms-axes" });
  const hover = { onpointermove: describe, onpointerleave: app.tooltip.hide, onpointerdown: (press) => divider.begin(press) };
  const surface = svg("rect", { class: "cms-surface", width: "100%", height: "100%", ...hover });
  fill(frame, {}, [axes, cloud.canvas, svg("svg", { class: "cms-over" }, surface, divider.element)]);

  /** @type {Plot} */
  let plot;
  /** @type {Paint} */
  let paint;
  let points, members, codes, sides, means;
  let waiting = false;

  function confirm() {
    app.send("split", { node: plot.node, line: divider.line, names: bar.names });
  }

  function describe(event) {
    const point = event.buttons || plot.problem ? -1 : cloud.nearest(pointer(event, frame));
    if (point < 0) return app.tooltip.hide();
    const place = [plot.x, plot.y].map((axis, n) => `PC${axis.component} ${formatSigned(points[2 * point + n])}`);
    const colour = means ? `${selectionName()}: ${formatSigned(means[point])}` : paint.names[codes[point]];
    app.tooltip.show(event, app.rowName(members[point]), colour, place.join(", "));
  }

  function selectionName() {
    const names = paint.features;
    return names.length === 1 ? names[0] : `Mean of ${names.length > 3 ? `${names.length} features` : names.join(", ")}`;
  }

  function repaintSoon() {
    verdict.textContent = "";
    if (!waiting) app.drawSoon(repaint);
    waiting = true;
  }

  function repaint() {
    waiting = false;
    const sizes = divider.line && divider.editable ? divider.sides(points, sides) : null;
    const colors = sizes ? (sizes[0] >= sizes[1] ? plot.nextColors : plot.nextColors.toReversed()) : undefined;
    const bySide = sizes && !means && !paint.column;
    bar.update(sizes, colors);
    divider.draw(colors);
    legend.style.visibility = bySide ? "hidden" : "";
    if (bySide) cloud.paint(sides, colors, false);
    else cloud.paint(codes, means ? app.scale.colors : paint.colors, Boolean(means));
  }

  function drawAxes(width, height) {
    const { x, y } = divider;
    const tick = (value) => String(value).replace("-", "−");
    refill(
      axes,
      ticks(plot.x.low, plot.x.high, width / 50).map((value) => [
        svg("line", { class: "cms-grid", x1: x(value), x2: x(value), y2: height }),
        svg("text", { class: "cms-tick", x: x(value), y: height + 9 }, tick(value)),
      ]),
      ticks(plot.y.low, plot.y.high, height / 45).map((value) => [
        svg("line", { class: "cms-grid", y1: y(value), y2: y(value), x2: width }),
        svg("text", { class: "cms-tick cms-end", x: -5, y: y(value) }, tick(value)),
      ]),
      svg("text", { class: "cms-title", x: width / 2, y: height + 23 }, plot.x.title),
      svg("text", { class: "cms-title", transform: `translate(-38,${height / 2}) rotate(-90)` }, plot.y.title),
    );
  }

  function drawLegend() {
    const entry = (name, n) => html("span", {}, swatch(paint.colors[n]), name, html("small", {}, formatCount(paint.sizes[n])));
    refill(legend, means ? [html("span", {}, selectionName()), app.scale.key()] : paint.names.map(entry));
  }

  function draw(changed) {
    if (changed.has("_plot")) {
      plot = app.get("_plot");
      Object.assign(divider, { line: plot.line ?? null, editable: plot.isLeaf && !plot.problem });
      bar.reset(plot);
      verdict.textContent = "";
    }
    const proposal = app.get("_proposal");
    if (changed.has("_proposal") && !changed.has("start")) {
      divider.line = proposal.line;
      verdict.textContent = proposal.isGap ? `A real gap (score ${proposal.score.toFixed(2)})` : "No clear gap: this line cuts a continuum";
    }
    frame.hidden = legend.hidden = Boolean(plot.problem);
    if (plot.problem) return bar.update(null);

    [points, members] = [typed(Float32Array, plot.points), typed(Uint32Array, plot.members)];
    paint = app.get("_paint");
    means = paint.means && typed(Float32Array, paint.means);
    codes = means ? Uint16Array.from(means, (mean) => app.scale.index(mean)) : typed(Uint16Array, paint.codes);
    sides = new Uint8Array(members.length);
    const { clientWidth: width, clientHeight: height } = frame;
    divider.x = linear(plot.x.low, plot.x.high, 0, width);
    divider.y = linear(plot.y.low, plot.y.high, height, 0);
    frame.classList.toggle("cms-drawable", divider.editable);
    cloud.place(points, divider.x, divider.y, width, height);
    drawAxes(width, height);
    drawLegend();
    repaint();
  }

  const above = html("div", { class: "cms-above" }, bar.element, verdict, legend);
  return { element: html("div", { class: "cms-projection" }, above, frame), traits: ["_plot", "_paint", "_proposal"], draw };
}
