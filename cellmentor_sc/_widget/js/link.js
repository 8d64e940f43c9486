// The link to Python: gestures go out as messages, and views and answers come back as messages.

class KernelLink {
  static ARRAYS = { float32: Float32Array, uint16: Uint16Array };
  static ENDS = ["restarting", "autorestarting", "terminating", "dead"];

  /** False once the kernel that made the widget is gone. */
  alive = true;
  #asked = new Map();
  #views = {};
  #replies = [];

  /** @param {() => void} onnews */
  constructor(model, onnews) {
    Object.assign(this, { model, onnews, kernel: model.widget_manager?.kernel });
    model.on("msg:custom", this.#hear);
    // Only Jupyter's own front ends tell of a restart. Elsewhere, a long wait brings a hint.
    this.kernel?.statusChanged?.connect(this.#watch);
    this.kernel?.disposed?.connect(this.#end);
  }

  get busy() {
    return this.alive && [...this.#asked.values()].some(({ quiet }) => !quiet);
  }

  get hasNews() {
    return this.#replies.length > 0;
  }

  /**
   * Send a gesture, unless the very same is still on its way. A `quiet` one does not make the widget busy.
   * @returns {Promise<Reply>} Settled once the views that came with the reply are drawn.
   */
  ask(gesture, quiet = false) {
    const text = JSON.stringify(gesture);
    const last = [...this.#asked.values()].findLast((asked) => asked.quiet === quiet);
    if (last?.text === text) return last.promise;
    const [ticket, asked] = [Math.random(), { text, quiet }];
    asked.promise = new Promise((resolve) => (asked.resolve = resolve));
    this.#asked.set(ticket, asked);
    if (this.alive) this.model.send({ ...gesture, ticket });
    return asked.promise;
  }

  /** Hand over the views that have come, and the replies that are for the user's eyes. */
  take() {
    const news = { views: this.#views, replies: this.#replies.filter(({ ticket }) => !this.#asked.get(ticket)?.quiet) };
    for (const reply of this.#replies) {
      this.#asked.get(reply.ticket)?.resolve(reply);
      this.#asked.delete(reply.ticket);
    }
    [this.#views, this.#replies] = [{}, []];
    return news;
  }

  close() {
    this.model.off("msg:custom", this.#hear);
    this.kernel?.statusChanged?.disconnect(this.#watch);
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
    this.#replies.push(reply);
    this.onnews();
  };

  #watch = (_kernel, status) => {
    if (KernelLink.ENDS.includes(status)) this.#end();
  };

  #end = () => {
    this.alive = false;
    this.onnews();
  };
}
