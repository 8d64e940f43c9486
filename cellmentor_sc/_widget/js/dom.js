// Building elements. Strings always become text nodes, so that a name from the data is never read as markup.

/** @typedef {Record<string, any>} Attributes Those named `on…` are event listeners. */

/** Make an HTML element. @param {string} tag @param {Attributes} attributes @returns {any} */
function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** Make an SVG element. @param {string} tag @param {Attributes} attributes @returns {any} */
function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Set attributes and add children; those that are null or false are left out. */
function fill(element, attributes, children = []) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/** Replace an element's children. The keyboard focus returns to the child with the same `data-name`. */
function refill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement.dataset.name;
  element.replaceChildren();
  fill(element, {}, children);
  const again = [...element.querySelectorAll("[tabindex][data-name]")].find((child) => child.dataset.name === focused);
  again?.focus({ preventScroll: true });
}

/** @param {string} label @param {() => void} onclick @param {Attributes} attributes */
function button(label, onclick, attributes = {}) {
  return html("button", { type: "button", onclick, ...attributes }, label);
}

/** A small button with a sign on it. */
function iconButton(sign, title, onclick) {
  return button(sign, onclick, { class: "cms-icon", title, "aria-label": title });
}

/** Ignore the second click of a double click, which may land on a button that has just taken another's place. */
function singleClick(action) {
  return (event) => event.detail < 2 && action();
}

/** The attributes that make an SVG shape a button, for mouse and keyboard. */
function pressable(name, pressed, action) {
  const onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    action();
  };
  return { role: "button", tabindex: 0, "data-name": name, "aria-pressed": String(pressed), onclick: action, onkeydown };
}

/** The attributes that `commit` a text field when it is left changed or gets Enter, and `cancel` at Escape. */
function editing(commit, cancel) {
  const onkeydown = (event) => {
    const action = { Enter: commit, Escape: cancel }[event.key];
    if (!action || event.isComposing) return;
    event.preventDefault();
    action();
  };
  return { type: "text", spellcheck: "false", onkeydown, onchange: commit };
}

/** A titled box. */
function panel(name, title, extras, ...body) {
  const header = html("header", {}, html("h3", {}, title), extras);
  return html("section", { class: `cms-panel cms-${name}`, "aria-label": title }, header, body);
}

function swatch(color) {
  return html("span", { class: "cms-swatch", style: { background: color } });
}

/** Scroll a box, and nothing around it, until one of its parts is in view with some `room` below. */
function reveal(box, part, room = 0) {
  if (!part) return;
  const [outer, inner] = [box, part].map((element) => element.getBoundingClientRect());
  box.scrollTop += Math.min(inner.top - outer.top - 3, Math.max(0, inner.bottom + room - outer.bottom + 3));
}

/** The pointer's place inside an element. @returns {Point} */
function pointer(event, element) {
  const box = element.getBoundingClientRect();
  return [event.clientX - box.left, event.clientY - box.top];
}

/**
 * Follow the pointer from a `pointerdown` until it is let go. A press that hardly moves stays a click.
 * @param {PointerEvent} press @param {Element} frame
 * @param {(from: Point, to: Point) => void} move @param {(from: Point, to: Point) => void} [end]
 */
function drag(press, frame, move, end) {
  if (press.button !== 0) return;
  const from = pointer(press, frame);
  const listening = new AbortController();
  const on = (type, listener) => window.addEventListener(type, listener, { signal: listening.signal });
  let to = null;
  on("pointermove", (event) => {
    const now = pointer(event, frame);
    if (to || Math.hypot(now[0] - from[0], now[1] - from[1]) > 3) move(from, (to = now));
  });
  for (const type of ["pointerup", "pointercancel"]) {
    on(type, () => {
      listening.abort();
      if (to) end?.(from, to);
    });
  }
}

/** Size a canvas for the screen's pixels, and return a cleared context that counts in CSS pixels. */
function sizeCanvas(canvas, width, height) {
  const ratio = window.devicePixelRatio;
  Object.assign(canvas, { width: Math.round(width * ratio), height: Math.round(height * ratio) });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = canvas.getContext("2d");
  context.scale(ratio, ratio);
  return context;
}
