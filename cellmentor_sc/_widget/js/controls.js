// The controls of the PCA view: the node's name, the axes, the colouring and the selection of features.

/** @param {App} app @returns {View} */
function nodeControls(app) {
  const rename = () => name.value.trim() !== plot.node && app.send("rename", { node: plot.node, name: name.value.trim() });
  const name = html("input", { type: "text", class: "cms-name", spellcheck: "false", "aria-label": "Node name", title: "Type to rename", ...onCommit(rename) });
  const size = html("span", { class: "cms-caption" });
  const axes = ["x", "y"].map((axis, n) => html("select", { "aria-label": `PC on the ${axis} axis`, onchange: () => chooseAxis(n) }));
  const colour = html("select", { "aria-label": "Colour by", onchange: () => app.send("overlay", { column: choices[colour.selectedIndex].column }) });
  /** @type {Plot} */
  let plot;
  let choices = [];

  function chooseAxis(axis) {
    const before = [plot.x.component, plot.y.component];
    const components = axes.map((select) => select.selectedIndex + 1);
    // Choosing the other axis's PC swaps the two.
    if (components[0] === components[1]) components[1 - axis] = before[axis];
    app.send("axes", { components });
  }

  function draw() {
    plot = app.get("_plot");
    name.value = plot.node;
    size.textContent = `n = ${formatCount(plot.size)}`;
    axes.forEach((select, n) => {
      const ratios = plot.varianceRatios ?? [];
      refill(select, ratios.map((ratio, pc) => html("option", { value: pc + 1 }, `PC${pc + 1} (${(100 * ratio).toFixed(1)}%)`)));
      select.value = [plot.x, plot.y][n]?.component;
      select.disabled = !ratios.length;
    });

    // Without a column, Python colours by the selection if there is one; an empty name always means the leaves.
    const paint = app.get("_paint");
    choices = [
      { label: "Clusters", column: "" },
      ...(app.get("selection").length ? [{ label: "Selected features", column: null }] : []),
      ...app.get("_overview").classifications.map((column) => ({ label: column, column })),
    ];
    refill(colour, choices.map(({ label }) => html("option", {}, label)));
    colour.selectedIndex = choices.findIndex(({ column }) => column === (paint.means ? null : (paint.column ?? "")));
  }

  const labelled = (text, control) => html("label", {}, text, control);
  const choosers = html("span", { class: "cms-tools" }, labelled("x", axes[0]), labelled("y", axes[1]), labelled("Colour", colour));
  return { element: html("div", { class: "cms-row cms-grow" }, name, size, choosers), traits: ["_plot", "_paint", "_overview", "_error", "selection"], draw };
}

/** @param {App} app @returns {View} */
function featureControls(app) {
  const MOST_OFFERS = 12;
  const MOST_CHIPS = 30;
  const offers = html("datalist", { id: `cms-features-${Math.random().toString(36).slice(2)}` });
  const attributes = { type: "text", list: offers.id, placeholder: "Find a feature…", "aria-label": "Find a feature", spellcheck: "false" };
  const search = html("input", { ...attributes, oninput: offer, ...onCommit(addTyped) });
  const chips = html("span", { class: "cms-chips" });
  const rerun = button("PCA on selection", () => app.send("pca", { features: app.get("selection") }));
  const restore = button("", () => app.send("pca", { features: null }), { title: "Run the PCA on all features again" });
  const clear = button("Clear", () => app.select([]));

  function offer() {
    const typed = search.value.toLowerCase();
    const found = typed ? app.get("_names").features.filter((name) => name.toLowerCase().includes(typed)) : [];
    found.sort((one, other) => one.length - other.length);
    refill(offers, found.slice(0, MOST_OFFERS).map((value) => html("option", { value })));
  }

  /** Takes one name or a pasted list, in any letter case. */
  function addTyped() {
    const { features } = app.get("_names");
    const find = (word) => features.find((name) => name === word) ?? features.find((name) => name.toLowerCase() === word.toLowerCase());
    const whole = search.value.trim();
    const words = find(whole) ? [whole] : whole.split(/[\s,;]+/).filter(Boolean);
    const unknown = words.filter((word) => !find(word));
    app.select([...app.get("selection"), ...words.map(find).filter(Boolean)]);
    search.value = unknown.join(" ");
    if (unknown.length) app.complain(`The tree has no feature named ${unknown.join(", ")}.`);
  }

  function draw() {
    const selection = app.get("selection");
    const used = app.get("_plot").features;
    const chip = (name) => button(`${name} ×`, () => app.toggle(name), { "aria-label": `Deselect ${name}` });
    const none = html("span", { class: "cms-hint" }, "or click a label, or brush the loadings");
    refill(chips, selection.length ? selection.slice(0, MOST_CHIPS).map(chip) : none);
    clear.textContent = `Clear ${selection.length}`;
    clear.hidden = rerun.hidden = !selection.length;
    rerun.disabled = selection.length < 2;
    restore.hidden = !used;
    restore.textContent = `PCA of ${used?.length} features ×`;
  }

  const element = html("div", { class: "cms-row cms-selection" }, search, offers, chips, clear, rerun, restore);
  return { element, traits: ["_plot", "selection"], draw };
}
