// Puts the views together, and redraws each when Python changes what it shows.

function render({ model, el }) {
  const root = html("div", { class: "cms-explorer", tabindex: -1, "data-lm-suppress-shortcuts": "true", onkeydown });
  let rowNames = null;
  let awaited = null;

  /** @type {App} */
  const app = {
    get: (trait) => model.get(trait),
    send(action, details) {
      root.setAttribute("aria-busy", "true");
      app.tooltip.hide();
      awaited = Math.random();
      model.send({ action, ticket: awaited, ...details });
    },
    select(names) {
      app.complain("");
      model.set("selection", [...new Set(names)]);
      model.save_changes();
    },
    toggle(name) {
      const selection = model.get("selection");
      app.select(selection.includes(name) ? selection.filter((other) => other !== name) : [...selection, name]);
    },
    drawSoon: (draw) =>
      requestAnimationFrame(() => {
        const hadFocus = root.contains(document.activeElement);
        draw();
        // A control that has just gone, such as Split, must not hand the keyboard back to the notebook.
        const hasFocus = root.contains(document.activeElement) && document.activeElement.checkVisibility({ visibilityProperty: true });
        if (hadFocus && !hasFocus) root.focus({ preventScroll: true });
      }),
    rowName: (row) => (rowNames ??= new TextDecoder().decode(model.get("_names").rows).split("\0"))[row],
    complain: (message) => toolbar.complain(message),
    scale: new ExpressionScale(model.get("_scale")),
    tooltip: new Tooltip(),
  };

  const toolbar = toolbarView(app);
  const overviews = [hierarchyView(app), heatmapView(app), survivalView(app)];
  const [header, selection] = [nodeControls(app), featureControls(app)];
  const plots = [projectionView(app), stripView(app, "y"), stripView(app, "x"), loadingsView(app)];
  const views = [toolbar, header, selection, ...overviews, ...plots];
  const elements = (group) => group.map((view) => view.element);
  const pca = panel("pca", "PCA", header.element, selection.element, html("div", { class: "cms-plots" }, elements(plots)));
  const columns = html("div", { class: "cms-columns" }, html("div", { class: "cms-overviews" }, elements(overviews)), pca);
  el.append(fill(root, {}, [toolbar.element, columns, app.tooltip.element]));

  function onkeydown(event) {
    if (event.key.toLowerCase() !== "z" || !(event.ctrlKey || event.metaKey) || event.target.matches("input")) return;
    event.preventDefault();
    app.send(event.shiftKey ? "redo" : "undo");
  }

  const traits = new Set([...views.flatMap((view) => view.traits), "_names"]);
  const changed = new Set([...traits, "start"]);
  let frame = 0;

  function drawChanged() {
    frame = 0;
    // Hidden, as in a closed tab, there is nothing to measure. The changes wait until it has a size again.
    if (!root.clientWidth) return;
    if (changed.has("_names")) rowNames = null;
    const hasSurvival = Object.keys(model.get("_survival")).length > 0;
    if (root.classList.contains("cms-has-survival") !== hasSurvival) changed.add("size");
    root.classList.toggle("cms-has-survival", hasSurvival);
    for (const view of views) {
      if (changed.has("size") || view.traits.some((trait) => changed.has(trait))) view.draw(changed);
    }
    root.setAttribute("aria-busy", String(awaited !== null));
    changed.clear();
  }

  function note(what) {
    if (model.get("_answered") === awaited) awaited = null;
    changed.add(what);
    frame ||= app.drawSoon(drawChanged);
  }

  const listeners = [...traits].map((trait) => [`change:${trait}`, () => note(trait)]);
  listeners.forEach((listener) => model.on(...listener));
  const observer = new ResizeObserver(() => note("size"));
  observer.observe(columns);
  app.send("shown", { change: 1 });

  return () => {
    observer.disconnect();
    cancelAnimationFrame(frame);
    listeners.forEach((listener) => model.off(...listener));
    model.send({ action: "shown", ticket: 0, change: -1 });
  };
}

export default { render };
