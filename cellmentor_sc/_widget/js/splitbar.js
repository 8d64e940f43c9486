// The strip above the PCA plot: what to do next or, once there is a line, the names and sizes of its sides.

class SplitBar {
  /** Each row's side now, and when a name was last typed. @type {?Uint8Array} */
  #sides = null;
  #named = null;

  /** @param {Record<"split" | "cancel" | "suggest" | "prune" | "rename", () => void>} actions */
  constructor(actions) {
    const onkeydown = (event) => event.key === "Enter" && !event.isComposing && actions.split();
    const oninput = () => {
      this.#named = this.#sides.slice();
      actions.rename();
    };
    /** In the screen's order: left then right, or upper then lower. */
    this.fields = [0, 1].map(() => ({
      arrow: html("span", { class: "cms-arrow", "aria-hidden": "true" }),
      name: html("input", { type: "text", spellcheck: "false", onkeydown, oninput }),
      size: html("output", { "aria-live": "off" }),
    }));
    const [first, second] = this.fields.map((field) => html("span", { class: "cms-side" }, Object.values(field)));
    const split = button("Split", singleClick(actions.split), { class: "cms-primary" });
    this.form = html("div", { class: "cms-sides" }, first, second, split, button("Cancel", singleClick(actions.cancel)));

    this.hint = html("span", { class: "cms-hint" });
    this.suggest = button("Suggest a line", singleClick(actions.suggest));
    this.prune = button("Prune", singleClick(actions.prune), { title: "Remove this split and all below it" });
    this.advice = html("div", { class: "cms-row" }, this.hint, this.suggest, this.prune);
    this.element = html("div", { class: "cms-split-bar", "data-lock": "plot" }, this.advice, this.form);
  }

  get names() {
    return this.fields.map(({ name }) => name.value.trim() || name.placeholder);
  }

  /** What was typed, and for which rows. It can be set again after `close`. */
  get draft() {
    return { typed: this.fields.map(({ name }) => name.value), named: this.#named };
  }

  set draft({ typed, named }) {
    this.fields.forEach(({ name }, side) => (name.value = typed[side]));
    this.#named = named;
  }

  /** @param {Plot} plot */
  offer(plot) {
    this.fields.forEach(({ name }, side) => (name.placeholder = plot.sideNames?.[side] ?? ""));
    this.suggest.hidden = !plot.isLeaf || Boolean(plot.problem);
    this.prune.hidden = plot.isLeaf;
    const made = plot.line ? "This split, as made. Open a leaf to go on." : "This node was split in another plane.";
    this.hint.textContent = this.hint.title = plot.problem ?? (plot.isLeaf ? "Drag across the plot to draw a divider, or" : made);
  }

  /** Without a line there are no sides, and their names go. */
  close() {
    this.fields.forEach(({ name }) => (name.value = ""));
    this.#sides = this.#named = null;
    [this.form.hidden, this.advice.hidden] = [true, false];
  }

  /** @param {Uint8Array} sides @param {number[]} sizes @param {?string[]} colors @param {boolean} isUpright */
  open(sides, sizes, colors, isUpright) {
    this.#sides = sides;
    if (this.#named) this.#keepNamesWithRows(sizes[1]);
    this.fields.forEach(({ arrow, name, size }, side) => {
      arrow.textContent = (isUpright ? "◀▶" : "▲▼")[side] + "\ufe0e";
      arrow.style.color = colors?.[side] ?? "";
      name.setAttribute("aria-label", `Name of the ${(isUpright ? ["left", "right"] : ["upper", "lower"])[side]} side`);
      size.textContent = formatCount(sizes[side]);
    });
    [this.form.hidden, this.advice.hidden] = [false, true];
  }

  /** Swap the names if the rows that were named second are now rarer on the second side than chance would have it. */
  #keepNamesWithRows(nSecond) {
    const [named, sides] = [this.#named, this.#sides];
    let [nNamed, nBoth] = [0, 0];
    for (let n = 0; n < sides.length; n++) {
      nNamed += named[n];
      nBoth += named[n] & sides[n];
    }
    if (nBoth * sides.length >= nNamed * nSecond) return;
    const [first, second] = this.fields.map(({ name }) => name);
    [first.value, second.value] = [second.value, first.value];
    for (let n = 0; n < named.length; n++) named[n] ^= 1;
  }
}
