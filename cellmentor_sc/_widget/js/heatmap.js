// The heatmap overview. Python averages the rows in view into columns, so zooming asks for new ones.

/** @param {App} app @returns {View} */
function heatmapView(app) {
  const HEADER = 15;
  const FEWEST_ROWS = 8;
  const canvas = html("canvas");
  const marks = svg("svg");
  const header = svg("svg", { class: "cms-leaf-bands", height: HEADER });
  const brush = svg("rect", { class: "cms-brush", y: 0, height: "100%", width: 0 });
  const body = html("div", { class: "cms-body cms-scrolls" }, canvas, marks);
  const footer = html("footer");
  const tools = {
    left: iconButton("‹", "Pan left", () => zoomBy(1, -0.5)),
    right: iconButton("›", "Pan right", () => zoomBy(1, 0.5)),
    in: iconButton("+", "Zoom in", () => zoomBy(0.4, 0)),
    out: iconButton("−", "Zoom out", () => zoomBy(2.5, 0)),
    all: iconButton("All", "Show all rows", () => zoomTo(0, data.nRows)),
  };
  /** @type {Heatmap} */
  let data;
  let x, gutter, rowHeight;
  /** The rows that were last asked for, until they come. A further press starts from them. */
  let asked = null;

  async function zoomTo(from, to) {
    const span = clamp(Math.round(to - from), Math.min(FEWEST_ROWS, data.nRows), data.nRows);
    const start = clamp(Math.round((from + to - span) / 2), 0, data.nRows - span);
    const rows = (asked = { start, stop: start + span });
    await app.send("zoom the heatmap", "zoom", rows);
    if (asked === rows) asked = null;
  }

  function zoomBy(factor, shift) {
    const { start, stop } = asked ?? { start: data.edges[0], stop: data.edges.at(-1) };
    const span = stop - start;
    const middle = start + span * (0.5 + shift);
    zoomTo(middle - (span * factor) / 2, middle + (span * factor) / 2);
  }

  function onpointerdown(press) {
    const move = ([from], [to]) => fill(brush, { x: Math.min(from, to), width: Math.abs(to - from) });
    drag(press, marks, move, ([from], [to]) => {
      fill(brush, { width: 0 });
      zoomTo(x.invert(Math.min(from, to)), x.invert(Math.max(from, to)));
    });
  }

  function onpointermove(event) {
    const [left, top] = pointer(event, marks);
    const row = x.invert(left);
    const column = clamp(data.edges.findLastIndex((edge) => edge <= row), 0, data.edges.length - 2);
    const feature = clamp(Math.floor(top / rowHeight), 0, data.features.length - 1);
    const [start, stop] = data.edges.slice(column, column + 2);
    const scaled = app.get("colors").cells.describe(data.means[column * data.features.length + feature]);
    const leaf = data.leaves.findLast((band) => band.start <= start);
    app.tooltip.inspect(event, { view: "heatmap", start, stop, features: [data.features[feature]] }, scaled, leaf.name);
  }

  function paintCells(width, height) {
    const context = sizeCanvas(canvas, width - gutter, height);
    const scale = app.get("colors").cells;
    const snap = (place) => Math.round(place * window.devicePixelRatio) / window.devicePixelRatio;
    const lefts = data.edges.map((edge) => snap(x(edge) - gutter));
    data.features.forEach((_, feature) => {
      const top = snap(feature * rowHeight);
      const tall = snap((feature + 1) * rowHeight) - top;
      data.edges.slice(1).forEach((_, column) => {
        context.fillStyle = scale.color(data.means[column * data.features.length + feature]);
        context.fillRect(lefts[column], top, lefts[column + 1] - lefts[column], tall);
      });
    });
  }

  function draw() {
    data = app.get("heatmap");
    const [start, stop] = [data.edges[0], data.edges.at(-1)];
    drawControls(start, stop);
    rowHeight = clamp(body.clientHeight / data.features.length, 10.5, 28);
    const height = Math.floor(rowHeight * data.features.length);
    // The height comes first, because a scroll bar takes some of the width.
    fill(marks, { height });
    const width = body.clientWidth;
    gutter = Math.round(clamp(8 + Math.max(...data.features.map((name) => textWidth(name, marks, 9.5))), 50, 0.3 * width));
    canvas.style.left = `${gutter}px`;
    x = piecewise(data.edges, data.places.map(linear(0, 1, gutter, width)));
    paintCells(width, height);

    const inView = data.leaves.filter((band) => band.stop > start && band.start < stop);
    const leafBand = (band) => {
      const left = x(Math.max(band.start, start)) + (band.start > start);
      const size = { x: left, width: Math.max(x(Math.min(band.stop, stop)) - left, 1), height: HEADER - 2 };
      const color = app.leafColor(band.color);
      const centred = { x: left + size.width / 2, y: size.height / 2, style: { fill: inkOn(color) } };
      const name = svg("text", centred, fitted(band.name, size.width - 2, marks, 9.5));
      return svg("g", app.tooltip.on(band.name, `n = ${formatCount(band.stop - band.start)}`), svg("rect", { ...size, fill: color }), name);
    };
    refill(fill(header, { width }), inView.map(leafBand));

    const rule = (x1, y1, x2, y2) => svg("line", { class: "cms-rule", x1, y1, x2, y2 });
    const label = (name, n) => featureLabel(app, name, fitted(name, gutter - 6, marks, 9.5), { x: gutter - 4, y: (n + 0.5) * rowHeight, tabindex: -1 });
    const hover = { onpointerdown, onpointermove, onpointerleave: app.tooltip.hide };
    refill(
      fill(marks, { width }),
      inView.slice(1).map((band) => rule(x(band.start), 0, x(band.start), height)),
      data.splits.slice(1).map((band) => rule(gutter, band.start * rowHeight, width, band.start * rowHeight)),
      data.features.map(label),
      brush,
      svg("rect", { class: "cms-surface", x: gutter, width: width - gutter, height, ...hover }),
    );
  }

  function drawControls(start, stop) {
    const whole = stop - start === data.nRows;
    const rows = whole ? "Drag to zoom" : `Rows ${formatCount(start + 1)}–${formatCount(stop)} of ${formatCount(data.nRows)}`;
    const hidden = data.nHidden ? ` · top ${data.features.length} of ${formatCount(data.features.length + data.nHidden)} features` : "";
    refill(footer, html("span", { class: "cms-caption", title: rows + hidden }, rows + hidden), app.get("colors").cells.key());
    tools.left.disabled = start === 0;
    tools.right.disabled = stop === data.nRows;
    tools.in.disabled = stop - start <= FEWEST_ROWS;
    tools.out.disabled = tools.all.disabled = whole;
  }

  const buttons = html("span", { class: "cms-tools" }, Object.values(tools));
  return { element: panel("heatmap", "Heatmap", buttons, header, body, footer), shows: ["heatmap", "selection", "paint"], draw };
}
