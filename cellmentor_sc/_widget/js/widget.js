// Puts the views together, and redraws each when what it shows has changed.

function render({ model, el }) {
  const ENDED = "The kernel was restarted or shut down. Run the cells again; the Python code here still replays this tree.";
  const root = html("div", { class: "cms-explorer", tabindex: -1, "aria-busy": "true", "data-lm-suppress-shortcuts": "true", onkeydown });
  const link = new KernelLink(model, drawSoon);
  /** What is on the screen. Gestures are made from this, and never from news that is not yet drawn. */
  const shown = { alive: true, hasLine: false, highlight: null, zoom: null };
  const changed = new Set();
  let frame = 0;

  /** @type {App} */
  const app = {
    get: (name) => shown[name],
    set(name, value) {
      if (shown[name] === value) return;
      shown[name] = value;
      changed.add(name);
      drawSoon();
    },
    send(action, details) {
      root.setAttribute("aria-busy", "true");
      app.tooltip.hide();
      message.show({});
      return link.ask({ action, ...details });
    },
    toggle: (name) => app.send(shown.selection.names.includes(name) ? "deselect" : "select", { names: [name] }),
    undo: () => (shown.hasLine ? projection.dropLine() : travel("undo")),
    redo: () => travel("redo"),
    leafColor: (color) => (shown.paint.column ? shown.colors.neutral : color),
    hasFocus: () => root.contains(document.activeElement),
    keepingFocus(draw) {
      const hadFocus = app.hasFocus();
      draw();
      // A control that has just gone, such as Split, must not hand the keyboard back to the notebook.
      const focused = document.activeElement;
      const isUsable = app.hasFocus() && !focused.disabled && focused.checkVisibility({ visibilityProperty: true });
      if (hadFocus && !isUsable) root.focus({ preventScroll: true });
    },
    tooltip: new Tooltip((question) => link.ask(question, true)),
  };

  const [toolbar, message, header, selection] = [toolbarView(app), messageBox(), nodeControls(app), featureControls(app)];
  const overviews = [hierarchyView(app), heatmapView(app), survivalView(app)];
  const projection = projectionView(app);
  const plots = [projection, legendView(app), stripView(app, "y"), stripView(app, "x"), loadingsView(app)];
  const views = [toolbar, header, selection, ...overviews, ...plots];
  const elements = (group) => group.map((view) => view.element);
  const grid = html("div", { class: "cms-plots" }, elements(plots), message.element);
  const pca = panel("pca", "PCA", header.element, selection.element, grid);
  const columns = html("div", { class: "cms-columns" }, html("div", { class: "cms-overviews" }, elements(overviews)), pca);
  const content = html("div", { hidden: "" }, toolbar.element, columns);
  const notice = html("div", { class: "cms-notice", role: "status" }, "Waiting for Python. If no cell is running, run this one again.");
  // This has a transition when it takes the paper's colour, which is how a new theme is noticed in any front end.
  const theme = html("span", { class: "cms-theme", ontransitionend: () => app.set("theme", getComputedStyle(theme).color) });
  el.append(fill(root, {}, [notice, content, app.tooltip.element, theme]));

  function travel(action) {
    const { history } = shown.overview;
    if (history[action]) app.send(action, { on: history.stamp });
  }

  function onkeydown(event) {
    if (event.key.toLowerCase() !== "z" || !(event.ctrlKey || event.metaKey) || event.target.matches("input")) return;
    event.preventDefault();
    if (link.alive && shown.plot && !event.repeat) (event.shiftKey ? app.redo : app.undo)();
  }

  function drawSoon() {
    frame ||= requestAnimationFrame(() => app.keepingFocus(drawChanged));
  }

  /** News waits while the mouse is down, so that nothing changes between a press and its click, or under a drag. */
  function takeNews() {
    if (!root.matches(":active:not(:has(select:active))")) return link.take();
    if (link.hasNews) drawSoon();
    return { views: {}, replies: [] };
  }

  function drawChanged() {
    frame = 0;
    // Hidden, as in a closed tab, there is nothing to measure. The changes wait until it has a size again.
    if (!root.clientWidth) return;
    const news = takeNews();
    Object.assign(shown, news.views);
    for (const name of Object.keys(news.views)) changed.add(name);
    if (changed.has("plot") || changed.has("heatmap")) app.tooltip.hide();
    app.set("alive", link.alive);
    if (shown.plot) drawViews();
    const said = news.replies.findLast((reply) => reply.error) ?? news.replies.findLast((reply) => reply.note);
    if (said && shown.plot) message.show(said);
    else if (said) notice.textContent = said.error;
    if (!link.alive) notice.textContent = ENDED;
    columns.inert = !link.alive;
    notice.hidden = link.alive && Boolean(shown.plot);
    root.setAttribute("aria-busy", String(link.busy));
  }

  function drawViews() {
    const now = new Set(changed);
    changed.clear();
    content.hidden = false;
    if (now.has("scale") || now.has("theme")) shown.colors = themedColors(shown.scale, root);
    root.classList.toggle("cms-has-survival", Object.keys(shown.survival).length > 0);
    for (const view of views) {
      if (["size", "theme", ...view.shows].some((name) => now.has(name))) view.draw(now);
    }
  }

  const observer = new ResizeObserver(() => app.set("size", {}));
  [root, grid].forEach((element) => observer.observe(element));
  app.send("appear");

  return () => {
    observer.disconnect();
    cancelAnimationFrame(frame);
    link.close();
  };
}

export default { render };
