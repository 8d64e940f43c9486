// The bar at the top: undo and redo, errors, and the calls that replay the tree.

/** @param {App} app @returns {View & {complain: (message: string) => void}} */
function toolbarView(app) {
  const undo = button("Undo", () => app.send("undo"), { title: "Ctrl+Z" });
  const redo = button("Redo", () => app.send("redo"), { title: "Ctrl+Shift+Z" });
  const message = html("span", { role: "alert" });
  const error = html("div", { class: "cms-error" }, message, button("Dismiss", () => complain("")));
  const code = html("pre", { tabindex: 0, "aria-label": "Python calls that replay the tree" });
  const drawer = html("div", { class: "cms-code", hidden: "" }, code, button("Copy", copy));
  const opener = button("Python code", toggleDrawer, { "aria-expanded": "false" });

  function toggleDrawer() {
    drawer.hidden = !drawer.hidden;
    opener.setAttribute("aria-expanded", String(!drawer.hidden));
  }

  /** Also selects the text, for a page that is not allowed the clipboard. */
  function copy() {
    window.getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(code.textContent);
  }

  function complain(text) {
    message.textContent = text;
    error.hidden = !text;
  }

  function draw(changed) {
    undo.disabled = !app.get("_overview").canUndo;
    redo.disabled = !app.get("_overview").canRedo;
    code.textContent = app.get("code");
    if (changed.has("_error") || changed.has("_answered")) complain(app.get("_error"));
  }

  const working = html("span", { class: "cms-working" }, "Working…");
  const bar = html("div", { class: "cms-row" }, html("h2", {}, "Vis-SPLIT"), undo, redo, working, html("span", { class: "cms-tools" }, opener));
  const element = html("div", { class: "cms-toolbar" }, bar, error, drawer);
  return { element, traits: ["_overview", "code", "_error", "_answered"], draw, complain };
}
