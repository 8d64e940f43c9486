// The controls of the PCA view: the node's name, the axes, the colouring and the selection of features.

/** @param {App} app @returns {View} */
function nodeControls(app) {
  const attributes = { class: "cms-name", "aria-label": "Node name", title: "Type to rename", "data-lock": "name" };
  const name = html("input", { ...attributes, ...editing(rename, restoreName) });
  const size = html("span", { class: "cms-caption" });
  const menu = (axis, n) => html("select", { "aria-label": `PC on the ${axis} axis`, "data-lock": "axes", onchange: () => chooseAxis(n) });
  const axes = ["x", "y"].map(menu);
  /** @type {Plot} */
  let plot;
  /** The PCs in the menus, which are ahead of the plot while Python is busy. */
  let chosen;

  function restoreName() {
    name.value = plot.name;
  }

  async function rename() {
    // Leaving the field after Enter commits the same name again.
    if (app.locks.holder("name")) return;
    const typed = name.value.trim();
    if (typed !== plot.name) await app.send(`rename ${plot.name} to ${typed}`, "rename", { on: plot.basis, name: typed });
    restoreName();
  }

  async function chooseAxis(axis) {
    const components = axes.map((select) => select.selectedIndex + 1);
    // Choosing the other axis's PC swaps the two.
    if (components[0] === components[1]) components[1 - axis] = chosen[axis];
    setAxes(components);
    if ((await app.send(`plot PC${components.join(" and PC")}`, "axes", { on: plot.basis, components })).error) draw();
  }

  function setAxes(components) {
    chosen = components;
    axes.forEach((select, n) => (select.value = components[n]));
  }

  function draw() {
    const isBeingTyped = plot && name.value !== plot.name && plot.basis.node === app.get("plot").basis.node;
    plot = app.get("plot");
    if (!isBeingTyped) restoreName();
    size.textContent = `n = ${formatCount(plot.size)}`;
    const ratios = plot.varianceRatios ?? [];
    for (const select of axes) {
      refill(select, ratios.map((ratio, pc) => html("option", { value: pc + 1 }, `PC${pc + 1} (${(100 * ratio).toFixed(1)}%)`)));
      select.disabled = !ratios.length;
    }
    setAxes(plot.basis.components);
  }

  const choosers = html("span", { class: "cms-tools" }, html("label", {}, "x", axes[0]), html("label", {}, "y", axes[1]));
  return { element: html("div", { class: "cms-row cms-grow" }, name, size, choosers), shows: ["plot"], draw };
}

/** @param {App} app @returns {View} */
function colourMenu(app) {
  const menu = html("select", { "aria-label": "Colour by", onchange });
  let choices = [];

  async function onchange() {
    const { label, column } = choices[menu.selectedIndex];
    if ((await app.send(`colour by ${label}`, "color", { column })).error) draw();
  }

  function draw() {
    // Without a column, Python colours by the selection if there is one; an empty name always means the leaves.
    const paint = app.get("paint");
    choices = [
      { label: "Clusters", column: "" },
      ...(app.get("selection").names.length ? [{ label: "Selected features", column: null }] : []),
      ...app.get("overview").classifications.map((column) => ({ label: column, column })),
    ];
    refill(menu, choices.map(({ label }) => html("option", {}, label)));
    menu.selectedIndex = choices.findIndex(({ column }) => column === (paint.means ? null : (paint.column ?? "")));
    menu.title = menu.value;
  }

  return { element: html("label", {}, "Colour", menu), shows: ["paint", "overview"], draw };
}

/** @param {App} app @param {Element} colour The menu that leads this row. @returns {View} */
function featureControls(app, colour) {
  const MOST_OFFERS = 12;
  const offers = html("datalist", { id: `cms-features-${Math.random().toString(36).slice(2)}` });
  const attributes = { list: offers.id, placeholder: "Find a feature…", "aria-label": "Find a feature", oninput: offer, onpaste };
  const search = html("input", { ...attributes, ...editing(find, () => (search.value = "")), onchange: () => search.value === sent || find() });
  const chips = html("span", { class: "cms-chips" });
  const runPca = (features) => app.send("run the PCA", "pca", { on: app.get("plot").basis, features });
  const rerun = button("", () => runPca(app.get("selection").inTree), { "data-lock": "plot" });
  const restore = button("", () => runPca(null), { title: "Run the PCA on all features again", "data-lock": "plot" });
  const deselect = (names) => app.send("deselect features", "deselect", { names });
  const clear = button("", () => deselect(app.get("selection").names));
  /** The text that Python has had, which leaving the field must not send again. */
  let sent = "";

  /** A field would turn the lines of a column into spaces, which names can have too. */
  function onpaste(event) {
    const lines = event.clipboardData.getData("text/plain").split(/[\r\n]+/);
    // Unlike setting the value, this is an edit of the user's, which can be undone.
    if (lines.length > 1 && document.execCommand("insertText", false, lines.join(", "))) event.preventDefault();
  }

  function offer() {
    sent = "";
    const typed = search.value.toLowerCase();
    const found = typed ? app.get("names").filter((name) => name.toLowerCase().includes(typed)) : [];
    found.sort((one, other) => one.length - other.length);
    refill(offers, found.slice(0, MOST_OFFERS).map((value) => html("option", { value })));
  }

  async function find() {
    const text = (sent = search.value);
    if (!text.trim()) return;
    const { rest = text } = await app.send("find features", "find", { text });
    // What was not found stays in the field, to be corrected.
    if (search.value === text) search.value = sent = rest;
  }

  function draw() {
    const { names, inTree } = app.get("selection");
    const used = app.get("plot").basis.features;
    const chip = (name) => {
      const outside = !inTree.includes(name) && { class: "cms-outside", title: "Not a feature of the tree: for colour only" };
      return button(`${name} ×`, () => deselect([name]), { tabindex: 0, "data-name": name, "aria-label": `Deselect ${name}`, ...outside });
    };
    refill(chips, names.length ? names.map(chip) : html("span", { class: "cms-hint" }, "or click a label, or brush the loadings"));
    Object.assign(clear, { hidden: !names.length, textContent: `Clear ${names.length}` });
    Object.assign(rerun, { hidden: !inTree.length, disabled: inTree.length < 2 });
    rerun.textContent = inTree.length < names.length ? `PCA on ${inTree.length} of them` : "PCA on selection";
    Object.assign(restore, { hidden: !used, textContent: `PCA of ${used?.length} features ×` });
  }

  const element = html("div", { class: "cms-selection cms-scrolls" }, colour, search, offers, clear, rerun, restore, chips);
  return { element, shows: ["plot", "selection"], draw };
}
