// The bar at the top, with undo, redo and the calls that replay the tree; and the boxes for what waits and for messages.

/** @param {App} app @returns {View} */
function toolbarView(app) {
  const [undo, redo] = [undoOnce, app.redo].map((action) => button("", action, { class: "cms-step", "data-lock": "history" }));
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
    undo.dataset.lock = app.get("hasLine") ? "plot" : "history";
    label(redo, "Redo", history.redo, "Ctrl+Shift+Z");
    code.textContent = app.get("code");
  }

  const bar = html("div", { class: "cms-row" }, html("h2", {}, "Vis-SPLIT"), undo, redo, html("span", { class: "cms-tools" }, opener));
  return { element: html("div", { class: "cms-toolbar" }, bar, drawer), shows: ["overview", "code", "hasLine", "alive"], draw };
}

/** Names the gestures that Python has yet to answer. */
function waitingBox() {
  const text = html("span", { role: "status" });
  const element = html("div", { class: "cms-waiting" }, text, html("small", {}, "If no cell is running, run this one again."));

  /** @param {Asked[]} pending */
  function show(pending) {
    const words = pending.length ? `Waiting for Python to ${pending.map(({ words }) => words).join(", then ")}` : "";
    if (text.textContent !== words) text.textContent = words;
  }

  return { element, show };
}

/** Messages lie right under the Split button, and stay until the next gesture. */
function messageBox() {
  const text = html("span", { class: "cms-scrolls", role: "alert" });
  const element = html("div", { class: "cms-message" }, text, button("Dismiss", clear));

  function clear() {
    text.textContent = "";
    element.hidden = true;
    element.classList.remove("cms-error");
  }

  /** @param {Reply} reply */
  function add({ error, note }) {
    const words = error || note;
    if (!words || text.textContent.endsWith(words)) return;
    text.textContent = `${text.textContent} ${words}`.trim();
    element.hidden = false;
    if (!error) return;
    element.classList.add("cms-error");
    element.scrollIntoView({ block: "nearest" });
  }

  return { element, clear, add };
}
