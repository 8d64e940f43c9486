// What the points' colours mean. Pointing at a class highlights it, and a click keeps it so.

/** @param {App} app @returns {View} */
function legendView(app) {
  const element = html("div", { class: "cms-legend cms-scrolls" });
  let pinned = null;

  function entry(name, color, size) {
    const onclick = () => {
      pinned = pinned === name ? null : name;
      app.set("highlight", pinned);
      for (const other of element.children) other.setAttribute("aria-pressed", String(other.dataset.name === pinned));
    };
    const hover = { onpointerenter: () => app.set("highlight", name), onpointerleave: () => app.set("highlight", pinned) };
    const attributes = { type: "button", tabindex: 0, "data-name": name, "aria-pressed": String(name === pinned), onclick, ...hover };
    return html("button", attributes, swatch(color), name, " ", html("small", {}, formatCount(size)));
  }

  function draw(changed) {
    /** @type {Paint} */
    const { means, features, column, names, colors, sizes } = app.get("paint");
    // While a line colours the points by side, the fields of the split are their legend.
    element.hidden = Boolean(app.get("plot").problem) || (app.get("hasLine") && !means && !column);
    if (!names?.includes(pinned)) pinned = null;
    if (changed.has("paint")) app.set("highlight", pinned);
    if (!means) return refill(element, names.map((name, n) => entry(name, colors[n], sizes[n])));
    const title = features.length === 1 ? features[0] : `Mean of ${features.length > 3 ? `${features.length} features` : features.join(", ")}`;
    refill(element, html("span", {}, title), app.get("colors").points.key());
  }

  return { element, shows: ["paint", "hasLine"], draw };
}
