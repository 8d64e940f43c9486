// One small box of text that follows the pointer.

class Tooltip {
  element = html("div", { class: "cms-tooltip", role: "tooltip", hidden: "" });
  /** What the pointer is on, if Python must say more about it. */
  #wanted = null;
  #answer = null;
  #waiting = false;

  /** @param {(question: object) => Promise<Reply>} ask */
  constructor(ask) {
    this.ask = ask;
  }

  /** @param {MouseEvent} event @param {string} title */
  show(event, title, ...lines) {
    const { element } = this;
    this.#wanted = null;
    refill(element, html("strong", {}, title), lines.map((line) => line && html("div", {}, line)));
    element.hidden = false;
    const [x, y] = pointer(event, element.parentElement);
    const left = x + 14 + element.offsetWidth > element.parentElement.clientWidth ? x - 10 - element.offsetWidth : x + 14;
    Object.assign(element.style, { left: `${left}px`, top: `${Math.max(0, y - element.offsetHeight - 6)}px` });
  }

  /**
   * Show `lines` at once, and above them the name and the user's own values of some rows, which only Python has.
   * @param {{view: "plot" | "heatmap", start: number, stop: number, features: string[]}} question
   */
  async inspect(event, question, ...lines) {
    const asked = JSON.stringify(question);
    const { title = "…", values = [] } = this.#answer?.asked === asked ? this.#answer : {};
    this.show(event, title, ...values.map(Tooltip.#ownValue), ...lines);
    this.#wanted = [event, question, ...lines];
    if (this.#waiting || this.#answer?.asked === asked) return;
    this.#waiting = true;
    this.#answer = { ...(await this.ask({ action: "inspect", ...question })), asked };
    this.#waiting = false;
    if (this.#wanted) this.inspect(...this.#wanted);
    else this.#answer = null;
  }

  static #ownValue([name, mean, nMissing]) {
    if (mean === null) return `${name}: missing`;
    return `${name}: ${formatNumber(mean)}${nMissing ? ` (${formatCount(nMissing)} missing)` : ""}`;
  }

  hide = () => {
    this.element.hidden = true;
    this.#wanted = this.#answer = null;
  };

  /** The attributes that give a shape a tooltip. */
  on(title, ...lines) {
    return { onpointermove: (event) => this.show(event, title, ...lines), onpointerleave: this.hide };
  }
}
