// The strip above the PCA plot: what to do next or, once there is a line, the names and sizes of its sides.

class SplitBar {
  /** @param {App} app @param {() => void} onconfirm @param {() => void} oncancel */
  constructor(app, onconfirm, oncancel) {
    const onkeydown = (event) => event.key === "Enter" && onconfirm();
    this.sides = ["first", "second"].map((side) => ({
      swatch: swatch("none"),
      name: html("input", { type: "text", spellcheck: "false", "aria-label": `Name of the ${side} side`, onkeydown }),
      size: html("output", { "aria-live": "off" }),
    }));
    this.confirm = button("Split", onconfirm, { class: "cms-primary" });
    const sides = this.sides.map((side) => html("span", { class: "cms-side" }, Object.values(side)));
    this.form = html("div", { class: "cms-row" }, sides, this.confirm, button("Cancel", oncancel));

    const forNode = (action) => () => app.send(action, { node: this.node });
    this.hint = html("span", { class: "cms-hint" });
    this.suggest = button("Suggest a line", forNode("suggest"));
    this.prune = button("Prune", forNode("prune"), { title: "Remove this split and all below it" });
    this.advice = html("div", { class: "cms-row" }, this.hint, this.suggest, this.prune);
    this.element = html("div", { class: "cms-split-bar" }, this.advice, this.form);
  }

  /** @param {Plot} plot */
  reset(plot) {
    this.node = plot.node;
    this.sides.forEach(({ name }, side) => Object.assign(name, { value: "", placeholder: plot.nextNames?.[side] ?? "" }));
    this.suggest.hidden = !plot.isLeaf || Boolean(plot.problem);
    this.prune.hidden = plot.isLeaf;
    const made = plot.line ? "This split, as it was made. Open a leaf to go on." : "This node was split in another plane.";
    this.hint.textContent = plot.problem ?? (plot.isLeaf ? "Drag across the plot to draw a divider, or" : made);
  }

  /** @param {?number[]} sizes The rows on each side of the line, if there is one. @param {string[]} [colors] */
  update(sizes, colors) {
    this.form.hidden = !sizes;
    this.advice.hidden = Boolean(sizes);
    if (!sizes) return;
    this.sides.forEach(({ swatch, size }, side) => {
      swatch.style.background = colors[side];
      size.textContent = formatCount(sizes[side]);
    });
  }

  get names() {
    return this.sides.map(({ name }) => name.value.trim() || name.placeholder);
  }
}
