// Puts the views together, and redraws each when what it shows has changed.

function render({ model, el }) {
  const ENDED = "The kernel was restarted or shut down. Run the cells again; the Python code here still replays this tree.";
  const root = html("div", { class: "cms-explorer", tabindex: -1, "data-lm-suppress-shortcuts": "", onkeydown });
  const link = new KernelLink(model, drawSoon);
  const locks = new Locks(root, link, (reply) => message.add(reply));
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
    send(words, action, details) {
      const reply = link.ask({ action, ...details }, words);
      app.tooltip.hide();
      message.clear();
      drawPending();
      return reply;
    },
    locks,
    toggle: (name) => app.send(`select or deselect ${name}`, "toggle", { name }),
    undo: () => (shown.hasLine ? locks.refuses("plot") || projection.dropLine() : travel("undo")),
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
    tooltip: new Tooltip((question) => link.ask(question)),
  };

  const [toolbar, message, waiting] = [toolbarView(app), messageBox(), waitingBox()];
  const [header, colour] = [nodeControls(app), colourMenu(app)];
  const selection = featureControls(app, colour.element);
  const overviews = [hierarchyView(app), heatmapView(app), survivalView(app)];
  const projection = projectionView(app);
  const plots = [projection, legendView(app), stripView(app, "y"), stripView(app, "x"), loadingsView(app)];
  const views = [toolbar, header, colour, selection, ...overviews, ...plots];
  const elements = (group) => group.map((view) => view.element);
  const grid = html("div", { class: "cms-plots" }, elements(plots), waiting.element, message.element);
  const pca = panel("pca", "PCA", header.element, selection.element, grid);
  const columns = html("div", { class: "cms-columns" }, html("div", { class: "cms-overviews" }, elements(overviews)), pca);
  const content = html("div", { hidden: "" }, toolbar.element, columns);
  const notice = html("div", { class: "cms-notice", role: "status" }, "Waiting for Python. If no cell is running, run this one again.");
  // This has a transition when it takes the paper's colour, which is how a new theme is noticed in any front end.
  const theme = html("span", { class: "cms-theme", ontransitionend: () => app.set("theme", getComputedStyle(theme).color) });
  el.append(fill(root, {}, [notice, content, app.tooltip.element, theme]));

  function travel(action) {
    if (!locks.refuses("history")) app.send(action, action, { on: shown.overview.history.stamp });
  }

  function onkeydown(event) {
    const shortcut = (event.ctrlKey || event.metaKey) && event.key?.toLowerCase();
    // To JupyterLab, keys mean such things as "delete this cell". Only the one that saves may reach it.
    root.toggleAttribute("data-lm-suppress-shortcuts", shortcut !== "s");
    if (shortcut !== "z" || event.target.matches("input")) return;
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
    for (const reply of news.replies) {
      if (shown.plot) message.add(reply);
      else if (reply.error) notice.textContent = reply.error;
    }
    if (!link.alive) notice.textContent = ENDED;
    columns.inert = !link.alive;
    notice.hidden = link.alive && Boolean(shown.plot);
    drawPending();
  }

  function drawPending() {
    root.setAttribute("aria-busy", String(link.pending.length > 0));
    waiting.show(link.pending);
    locks.draw();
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
  app.send("draw the views", "appear");

  return () => {
    observer.disconnect();
    cancelAnimationFrame(frame);
    link.close();
  };
}

export default { render };
