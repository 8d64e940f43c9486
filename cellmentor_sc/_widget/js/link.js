// The link to Python: gestures go out as messages, and views and answers come back as messages.

class KernelLink {
  static ARRAYS = { float32: Float32Array, uint16: Uint16Array };
  static ENDS = ["restarting", "autorestarting", "terminating", "dead"];

  /** False once the kernel that made the widget is gone. */
  alive = true;
  /** By ticket, in the order of sending. @type {Map<number, Asked>} */
  #asked = new Map();
  #views = {};
  #replies = [];

  /** @param {() => void} onnews */
  constructor(model, onnews) {
    Object.assign(this, { model, onnews, kernel: model.widget_manager?.kernel });
    model.on("msg:custom", this.#hear);
    // Only Jupyter's own front ends tell of a restart. Elsewhere, a long wait brings a hint.
    this.kernel?.statusChanged?.connect(this.#watch);
    this.kernel?.connectionStatusChanged?.connect(this.#reconnect);
    this.kernel?.disposed?.connect(this.#end);
  }

  /** The user's gestures that have no answer yet, oldest first. @returns {Asked[]} */
  get pending() {
    return this.alive ? [...this.#asked.values()].filter(({ words }) => words) : [];
  }

  get hasNews() {
    return this.#replies.length > 0;
  }

  /**
   * Send a gesture. @param {string} [words] What Python is to do. Without them, the user is not told of it.
   * @returns {Promise<Reply>} Settled once the views that came with the reply are drawn.
   */
  ask(gesture, words) {
    const ticket = Math.random();
    if (this.alive) this.model.send({ ...gesture, ticket });
    return new Promise((resolve) => this.#asked.set(ticket, { action: gesture.action, words, resolve }));
  }

  /** Hand over the views that have come, and the replies that are for the user's eyes. */
  take() {
    const news = { views: this.#views, replies: [] };
    for (const reply of this.#replies) {
      const asked = this.#asked.get(reply.ticket);
      if (!asked || asked.words) news.replies.push(reply);
      asked?.resolve(reply);
      this.#asked.delete(reply.ticket);
    }
    [this.#views, this.#replies] = [{}, []];
    return news;
  }

  close() {
    this.model.off("msg:custom", this.#hear);
    this.kernel?.statusChanged?.disconnect(this.#watch);
    this.kernel?.connectionStatusChanged?.disconnect(this.#reconnect);
    this.kernel?.disposed?.disconnect(this.#end);
    if (this.alive) this.model.send({ action: "vanish" });
  }

  #hear = ({ views, arrays, ...reply }, buffers) => {
    for (const [name, view] of Object.entries(views)) this.#views[name] = structuredClone(view);
    arrays.forEach(([view, field, type], n) => {
      // The bytes are copied, as they may not be aligned for an array where they are.
      const { buffer, byteOffset, byteLength } = buffers[n];
      this.#views[view][field] = new KernelLink.ARRAYS[type](buffer.slice(byteOffset, byteOffset + byteLength));
    });
    if (this.#asked.has(reply.ticket)) this.#giveUpBefore(reply.ticket);
    this.#replies.push(reply);
    this.onnews();
  };

  /** Python answers in order, so an earlier gesture without an answer was lost, on its way there or back. */
  #giveUpBefore(answered) {
    const tickets = [...this.#asked.keys()];
    const lost = tickets.slice(0, tickets.indexOf(answered)).filter((ticket) => !this.#replies.some((reply) => reply.ticket === ticket));
    for (const ticket of lost) {
      const error = `The connection dropped while Python was to ${this.#asked.get(ticket).words}. The widget now shows what Python has.`;
      this.#replies.push({ ticket, error });
    }
    if (lost.length && this.#asked.get(answered).action !== "refresh") this.#refresh();
  }

  #refresh = () => this.ask({ action: "refresh" }, "redraw the views");

  /** Jupyter holds back the messages of an outage until the kernel has answered, and this must not overtake them. */
  #reconnect = (kernel, status) => {
    if (status === "connected" && this.alive) kernel.requestKernelInfo().then(this.#refresh, () => {});
  };

  #watch = (_kernel, status) => {
    if (KernelLink.ENDS.includes(status)) this.#end();
  };

  #end = () => {
    this.alive = false;
    this.onnews();
  };
}
