// Kaplan-Meier curves of the leaves, with their statistics.

/** @param {App} app @returns {View} */
function survivalView(app) {
  const MOST_BANDS = 5;
  const DASHES = ["none", "7 3", "3 2", "9 2 2 2", "12 6"];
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

  /** While colour stands for a column of `obs`, the leaves are told apart by their dashes. @param {Curve} curve */
  function pen(curve, n) {
    if (!app.get("paint").column) return { stroke: curve.color };
    return { stroke: Math.floor(n / DASHES.length) % 2 ? "var(--faint)" : "var(--ink)", strokeDasharray: DASHES[n % DASHES.length] };
  }

  /** @param {Curve} curve */
  function drawCurve(curve, style, x, y, withBand) {
    const limits = (heights) => steps(curve.times, heights.map((height, n) => height ?? curve.survival[n]), x, y);
    const band = [...limits(curve.upper), ...limits(curve.lower).reverse()];
    const marks = curve.censor_times.map((time, n) => `M${x(time)},${y(curve.censor_survival[n]) - 2}v4`);
    return svg(
      "g",
      { class: "cms-leaf-curve" },
      withBand && svg("polygon", { class: "cms-confidence", fill: curve.color, points: band }),
      svg("path", { class: "cms-censored", stroke: app.leafColor(curve.color), d: marks.join("") }),
      svg("polyline", { class: "cms-curve", style, points: steps(curve.times, curve.survival, x, y) }),
    );
  }

  /** @param {Survival} data */
  function describe(event, data, x) {
    const time = clamp(x.invert(pointer(event, picture)[0]), 0, data.last_time);
    const alive = (curve) => curve.survival[curve.times.findLastIndex((step) => step <= time)];
    const followed = data.curves.filter((curve) => curve.times.at(-1) >= time);
    const lines = followed.map((curve) => `${curve.name}: ${(100 * alive(curve)).toFixed(0)}%`);
    app.tooltip.show(event, `${data.time_label} = ${formatNumber(time, 3)}`, ...lines);
  }

  /** Fade all curves but one, or none. @param {?number} chosen */
  function highlight(chosen) {
    picture.querySelectorAll(".cms-leaf-curve").forEach((curve, n) => curve.classList.toggle("cms-faded", chosen !== null && n !== chosen));
  }

  /** @param {Curve} curve @param {Attributes} stroke */
  function tableRow(curve, stroke, n) {
    const sample = svg("svg", { class: "cms-sample" }, svg("line", { class: "cms-curve", x2: "100%", y1: "50%", y2: "50%", ...stroke }));
    const name = html("th", { scope: "row", title: curve.name }, sample, curve.name);
    const median = curve.median === null ? html("td", { title: "Not reached" }, "–") : html("td", {}, curve.median_text);
    const hover = { onpointerenter: () => highlight(n), onpointerleave: () => highlight(null) };
    return html("tr", hover, name, html("td", {}, `${curve.events}/${curve.size}`), median);
  }

  function draw() {
    /** @type {Survival} */
    const data = app.get("survival");
    headline.textContent = headline.title = data.headline ?? "";
    notes.textContent = data.problem ?? data.notes?.join(" ") ?? "";
    row.hidden = !data.curves;
    if (!data.curves) return;
    const titles = html("tr", {}, ["", "Events", "Median"].map((title) => html("th", { scope: "col" }, title)));
    const rows = data.curves.map((curve, n) => tableRow(curve, { style: pen(curve, n) }, n));
    refill(table, titles, rows, tableRow({ ...data.cohort, name: "All" }, { class: "cms-curve cms-cohort" }, rows.length));

    const { clientWidth: width, clientHeight: height } = body;
    const [x, y] = [linear(0, data.last_time, 28, width - 8), linear(0, 1, height - 29, 6)];
    const withBands = data.curves.length <= MOST_BANDS && !app.get("paint").column;
    const hover = { onpointermove: (event) => describe(event, data, x), onpointerleave: app.tooltip.hide };
    refill(
      fill(picture, { width, height }),
      [0, 0.5, 1].map((share) => [
        svg("line", { class: "cms-grid", x1: x(0), x2: width - 8, y1: y(share), y2: y(share) }),
        svg("text", { class: "cms-tick cms-end", x: x(0) - 4, y: y(share) }, share),
      ]),
      ticks(0, data.last_time, width / 45).map((time) => svg("text", { class: "cms-tick", x: x(time), y: y(0) + 9 }, time)),
      svg("text", { class: "cms-tick", x: x(data.last_time / 2), y: height - 8 }, data.time_label),
      data.curves.map((curve, n) => drawCurve(curve, pen(curve, n), x, y, withBands)),
      svg("polyline", { class: "cms-curve cms-cohort", points: steps(data.cohort.times, data.cohort.survival, x, y) }),
      svg("rect", { class: "cms-surface", width, height, ...hover }),
    );
  }

  return { element, shows: ["survival", "paint"], draw };
}
