// The bar at the top, with undo, redo and the calls that replay the tree; and the box for messages.

/** @param {App} app @returns {View} */
function toolbarView(app) {
  const [undo, redo] = [button("", undoOnce, { class: "cms-step" }), button("", app.redo, { class: "cms-step" })];
  const code = html("pre", { tabindex: 0, "aria-label": "Python calls that replay the tree" });
  const drawer = html("div", { class: "cms-code", hidden: "" }, code, button("Copy", copy));
  const opener = button("Python code", toggleDrawer, { "aria-expanded": "false" });
  let wasLine = false;

  /** Quick clicks undo several steps, but a double click on "Undo line" must not take a split with it. */
  function undoOnce(click) {
    if (click.detail > 1 && wasLine) return;
    wasLine = app.get("hasLine");
    app.undo();
  }

  function toggleDrawer() {
    drawer.hidden = !drawer.hidden;
    opener.setAttribute("aria-expanded", String(!drawer.hidden));
  }

  /** Also selects the text, for a page that is not allowed the clipboard. */
  function copy() {
    window.getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(code.textContent);
  }

  function label(control, verb, step, keys) {
    const text = step ? `${verb} ${step}` : verb;
    Object.assign(control, { textContent: text, title: `${text} (${keys})`, disabled: !step || !app.get("alive") });
  }

  function draw() {
    const { history } = app.get("overview");
    label(undo, "Undo", app.get("hasLine") ? "line" : history.undo, "Ctrl+Z");
    label(redo, "Redo", history.redo, "Ctrl+Shift+Z");
    code.textContent = app.get("code");
  }

  const hint = html("span", { class: "cms-long-wait" }, " If no cell is running, run this one again.");
  const working = html("span", { class: "cms-working cms-hint" }, "Working…", hint);
  const bar = html("div", { class: "cms-row" }, html("h2", {}, "Vis-SPLIT"), undo, redo, working, html("span", { class: "cms-tools" }, opener));
  return { element: html("div", { class: "cms-toolbar" }, bar, drawer), shows: ["overview", "code", "hasLine", "alive"], draw };
}

/** A message lies right under the Split button, and stays until the next gesture. */
function messageBox() {
  const text = html("span", { role: "alert" });
  const element = html("div", { class: "cms-message" }, text, button("Dismiss", () => show({})));

  /** @param {Reply} reply */
  function show({ error, note }) {
    text.textContent = error || note || "";
    element.hidden = !text.textContent;
    element.classList.toggle("cms-error", Boolean(error));
    if (error) element.scrollIntoView({ block: "nearest" });
  }

  return { element, show };
}
