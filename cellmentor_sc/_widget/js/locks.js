// While a gesture waits for Python, the controls that would conflict with it are locked, and say so when pressed.

class Locks {
  static REPLACE_THE_PLOT = ["open", "axes", "pca", "suggest", "split", "prune", "undo", "redo"];
  /** For each value of a control's `data-lock`, the gestures that lock it. All other gestures queue in order. */
  static BY = {
    plot: Locks.REPLACE_THE_PLOT,
    name: [...Locks.REPLACE_THE_PLOT, "rename"],
    axes: Locks.REPLACE_THE_PLOT.filter((action) => action !== "axes"),
    history: ["suggest", "split", "prune", "rename"],
  };

  /** @param {Element} root @param {KernelLink} link @param {(reply: Reply) => void} say */
  constructor(root, link, say) {
    Object.assign(this, { root, link, say });
    for (const type of ["pointerdown", "mousedown", "click", "keydown", "beforeinput"]) root.addEventListener(type, this.#guard, true);
  }

  /** The gesture that holds a lock, if any. @returns {Asked | undefined} */
  holder(lock) {
    return this.link.pending.find(({ action }) => Locks.BY[lock]?.includes(action));
  }

  /** Whether a press must do nothing, in which case the user is told. */
  refuses(lock) {
    const holder = this.holder(lock);
    if (holder) this.say({ error: `That press did nothing, as it came while Python had yet to ${holder.words}.` });
    return Boolean(holder);
  }

  draw() {
    for (const control of this.root.querySelectorAll("[data-lock]")) {
      control.setAttribute("aria-disabled", String(Boolean(this.holder(control.dataset.lock))));
    }
  }

  /** Unlike a disabled control, a locked one keeps the focus and hears the press. */
  #guard = (event) => {
    const lock = event.target.closest("[data-lock]")?.dataset.lock;
    const passes = event.key && (event.ctrlKey || event.metaKey || event.altKey || ["Tab", "Shift"].includes(event.key));
    if (passes || !this.holder(lock)) return;
    event.stopPropagation();
    // Cancelling this would hide the `mousedown` that opens a menu or moves the focus.
    if (event.type === "pointerdown") return;
    event.preventDefault();
    if (event.detail < 2 && !event.repeat) this.refuses(lock);
  };
}
