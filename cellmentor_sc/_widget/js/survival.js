// Kaplan-Meier curves of the leaves, with their statistics.

/** @param {App} app @returns {View} */
function survivalView(app) {
  const MOST_BANDS = 5;
  const picture = svg("svg");
  const body = html("div", { class: "cms-body" }, picture);
  const table = html("table");
  const headline = html("span", { class: "cms-note cms-headline" });
  const notes = html("footer");
  const row = html("div", { class: "cms-beside" }, body, html("div", { class: "cms-scrolls" }, table));
  const element = panel("survival", "Survival", headline, row, notes);

  function steps(times, heights, x, y) {
    return times.flatMap((time, n) => [...(n ? [[x(time), y(heights[n - 1])]] : []), [x(time), y(heights[n])]]);
  }

  /** @param {Curve} curve */
  function drawCurve(curve, x, y, withBand) {
    const limits = (heights) => steps(curve.times, heights.map((height, n) => height ?? curve.survival[n]), x, y);
    const band = [...limits(curve.upper), ...limits(curve.lower).reverse()];
    const marks = curve.censor_times.map((time, n) => `M${x(time)},${y(curve.censor_survival[n]) - 2}v4`);
    return [
      withBand && svg("polygon", { class: "cms-confidence", fill: curve.color, points: band }),
      svg("path", { class: "cms-censored", stroke: curve.color, d: marks.join("") }),
      svg("polyline", { class: "cms-curve", stroke: curve.color, points: steps(curve.times, curve.survival, x, y) }),
    ];
  }

  /** @param {Survival} data */
  function describe(event, data, x) {
    const time = clamp(x.invert(pointer(event, picture)[0]), 0, data.last_time);
    const alive = (curve) => curve.survival[curve.times.findLastIndex((step) => step <= time)];
    const followed = data.curves.filter((curve) => curve.times.at(-1) >= time);
    const lines = followed.map((curve) => `${curve.name}: ${(100 * alive(curve)).toFixed(0)}%`);
    app.tooltip.show(event, `${data.time_label} = ${+time.toPrecision(3)}`, ...lines);
  }

  /** @param {Curve} curve */
  function tableRow(curve) {
    const name = html("th", { scope: "row", title: curve.name }, swatch(curve.color), curve.name);
    const median = curve.median === null ? html("td", { title: "Not reached" }, "–") : html("td", {}, +curve.median.toPrecision(3));
    return html("tr", {}, name, html("td", {}, `${curve.events}/${curve.size}`), median);
  }

  function draw() {
    /** @type {Survival} */
    const data = app.get("_survival");
    headline.textContent = headline.title = data.headline ?? "";
    notes.textContent = data.problem ?? data.notes?.join(" ") ?? "";
    row.hidden = !data.curves;
    if (!data.curves) return;
    const titles = html("tr", {}, ["", "Events", "Median"].map((title) => html("th", { scope: "col" }, title)));
    refill(table, titles, [...data.curves, { ...data.cohort, name: "All" }].map(tableRow));

    const { clientWidth: width, clientHeight: height } = body;
    const [x, y] = [linear(0, data.last_time, 28, width - 8), linear(0, 1, height - 29, 6)];
    const hover = { onpointermove: (event) => describe(event, data, x), onpointerleave: app.tooltip.hide };
    refill(
      fill(picture, { width, height }),
      [0, 0.5, 1].map((share) => [
        svg("line", { class: "cms-grid", x1: x(0), x2: width - 8, y1: y(share), y2: y(share) }),
        svg("text", { class: "cms-tick cms-end", x: x(0) - 4, y: y(share) }, share),
      ]),
      ticks(0, data.last_time, width / 45).map((time) => svg("text", { class: "cms-tick", x: x(time), y: y(0) + 9 }, time)),
      svg("text", { class: "cms-tick", x: x(data.last_time / 2), y: height - 8 }, data.time_label),
      data.curves.map((curve) => drawCurve(curve, x, y, data.curves.length <= MOST_BANDS)),
      svg("polyline", { class: "cms-curve cms-cohort", points: steps(data.cohort.times, data.cohort.survival, x, y) }),
      svg("rect", { class: "cms-surface", width, height, ...hover }),
    );
  }

  return { element, traits: ["_survival"], draw };
}
