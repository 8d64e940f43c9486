// The controls of the PCA view: the node's name, the axes, the colouring and the selection of features.

/** @param {App} app @returns {View} */
function nodeControls(app) {
  const name = html("input", { class: "cms-name", "aria-label": "Node name", title: "Type to rename", ...editing(rename, restoreName) });
  const size = html("span", { class: "cms-caption" });
  const axes = ["x", "y"].map((axis, n) => html("select", { "aria-label": `PC on the ${axis} axis`, onchange: () => chooseAxis(n) }));
  const colour = html("select", { "aria-label": "Colour by", onchange: () => choose("color", { column: choices[colour.selectedIndex].column }) });
  /** @type {Plot} */
  let plot;
  let choices = [];

  function restoreName() {
    name.value = plot.name;
  }

  async function rename() {
    const typed = name.value;
    if (typed.trim() !== plot.name) await app.send("rename", { on: plot.basis, name: typed.trim() });
    if (name.value === typed) restoreName();
  }

  /** A menu goes back to what is shown if its choice is refused. */
  async function choose(action, details) {
    if ((await app.send(action, details)).error) draw();
  }

  function chooseAxis(axis) {
    const components = axes.map((select) => select.selectedIndex + 1);
    // Choosing the other axis's PC swaps the two.
    if (components[0] === components[1]) components[1 - axis] = plot.basis.components[axis];
    choose("axes", { on: plot.basis, components });
  }

  function draw() {
    const isBeingTyped = plot && name.value !== plot.name && plot.basis.node === app.get("plot").basis.node;
    plot = app.get("plot");
    if (!isBeingTyped) restoreName();
    size.textContent = `n = ${formatCount(plot.size)}`;
    axes.forEach((select, n) => {
      const ratios = plot.varianceRatios ?? [];
      refill(select, ratios.map((ratio, pc) => html("option", { value: pc + 1 }, `PC${pc + 1} (${(100 * ratio).toFixed(1)}%)`)));
      select.value = plot.basis.components[n];
      select.disabled = !ratios.length;
    });

    // Without a column, Python colours by the selection if there is one; an empty name always means the leaves.
    const paint = app.get("paint");
    choices = [
      { label: "Clusters", column: "" },
      ...(app.get("selection").names.length ? [{ label: "Selected features", column: null }] : []),
      ...app.get("overview").classifications.map((column) => ({ label: column, column })),
    ];
    refill(colour, choices.map(({ label }) => html("option", {}, label)));
    colour.selectedIndex = choices.findIndex(({ column }) => column === (paint.means ? null : (paint.column ?? "")));
  }

  const labelled = (text, control) => html("label", {}, text, control);
  const choosers = html("span", { class: "cms-tools" }, labelled("x", axes[0]), labelled("y", axes[1]), labelled("Colour", colour));
  return { element: html("div", { class: "cms-row cms-grow" }, name, size, choosers), shows: ["plot", "paint", "overview"], draw };
}

/** @param {App} app @returns {View} */
function featureControls(app) {
  const MOST_OFFERS = 12;
  const offers = html("datalist", { id: `cms-features-${Math.random().toString(36).slice(2)}` });
  const attributes = { list: offers.id, placeholder: "Find a feature…", "aria-label": "Find a feature", oninput: offer };
  const search = html("input", { ...attributes, ...editing(find, () => (search.value = "")) });
  const chips = html("span", { class: "cms-chips" });
  const runPca = (features) => app.send("pca", { on: app.get("plot").basis, features });
  const rerun = button("", () => runPca(app.get("selection").inTree));
  const restore = button("", () => runPca(null), { title: "Run the PCA on all features again" });
  const clear = button("", () => app.send("deselect", { names: app.get("selection").names }));
  /** What was not found stays in the field, to be corrected. */
  let rest = "";

  function offer() {
    rest = "";
    const typed = search.value.toLowerCase();
    const found = typed ? app.get("names").filter((name) => name.toLowerCase().includes(typed)) : [];
    found.sort((one, other) => one.length - other.length);
    refill(offers, found.slice(0, MOST_OFFERS).map((value) => html("option", { value })));
  }

  async function find() {
    const text = search.value;
    if (!text.trim() || text === rest) return;
    const reply = await app.send("find", { text });
    if (search.value === text) search.value = rest = reply.rest ?? text;
  }

  function draw() {
    const { names, inTree } = app.get("selection");
    const used = app.get("plot").basis.features;
    const chip = (name) => {
      const outside = !inTree.includes(name) && { class: "cms-outside", title: "Not a feature of the tree: for colour only" };
      return button(`${name} ×`, () => app.toggle(name), { tabindex: 0, "data-name": name, "aria-label": `Deselect ${name}`, ...outside });
    };
    refill(chips, names.length ? names.map(chip) : html("span", { class: "cms-hint" }, "or click a label, or brush the loadings"));
    Object.assign(clear, { hidden: !names.length, textContent: `Clear ${names.length}` });
    Object.assign(rerun, { hidden: !inTree.length, disabled: inTree.length < 2 });
    rerun.textContent = inTree.length < names.length ? `PCA on ${inTree.length} of them` : "PCA on selection";
    Object.assign(restore, { hidden: !used, textContent: `PCA of ${used?.length} features ×` });
  }

  const element = html("div", { class: "cms-selection cms-scrolls" }, search, offers, clear, rerun, restore, chips);
  return { element, shows: ["plot", "selection"], draw };
}
