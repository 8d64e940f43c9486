// Zooming and panning the PCA plot. The strips along its axes follow.

/** The part of the plot in view, in shares of the whole. A zoom holds only for the plane that it was made on. @returns {Zoom} */
function currentZoom(app) {
  const [zoom, { plane }] = [app.get("zoom"), app.get("plot").basis];
  return zoom && zoom.plane === plane ? zoom : { plane, x: 0, y: 0, size: 1 };
}

/** The least and the greatest value in view on an axis. @param {App} app @param {"x" | "y"} axis */
function rangeInView(app, axis) {
  const [{ low, high }, zoom] = [app.get("plot")[axis], currentZoom(app)];
  return [zoom[axis], zoom[axis] + zoom.size].map((share) => low + share * (high - low));
}

/** @param {App} app @param {Element} frame The plot's area. */
function zoomControls(app, frame) {
  const LEAST_SIZE = 1 / 256;
  const shares = ([left, top]) => [left / frame.clientWidth, 1 - top / frame.clientHeight];

  function show(x, y, size) {
    app.tooltip.hide();
    app.set("zoom", { ...currentZoom(app), x: clamp(x, 0, 1 - size), y: clamp(y, 0, 1 - size), size });
  }

  /** The place at the shares `across` and `up` of the frame stays where it is. */
  function zoomBy(factor, [across, up] = [0.5, 0.5]) {
    const zoom = currentZoom(app);
    const size = clamp(zoom.size * factor, LEAST_SIZE, 1);
    show(zoom.x + across * (zoom.size - size), zoom.y + up * (zoom.size - size), size);
  }

  function pan(press) {
    const { x, y, size } = currentZoom(app);
    drag(press, frame, (...ends) => {
      const [from, to] = ends.map(shares);
      show(x + size * (from[0] - to[0]), y + size * (from[1] - to[1]), size);
    });
  }

  /** A pinch arrives as a wheel with Ctrl. A plain wheel is left to scroll the notebook. */
  function onwheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomBy(2 ** (clamp(event.deltaY, -50, 50) / 100), shares(pointer(event, frame)));
  }

  const tools = [
    iconButton("+", "Zoom into the plot (or double-click it, or pinch)", () => zoomBy(0.5)),
    iconButton("−", "Zoom out of the plot", () => zoomBy(2)),
    iconButton("All", "Show all points", () => zoomBy(Infinity)),
  ];

  function draw() {
    const { size } = currentZoom(app);
    tools[0].disabled = size === LEAST_SIZE;
    tools[1].disabled = tools[2].disabled = size === 1;
  }

  const listeners = { onwheel, ondblclick: (event) => zoomBy(0.5, shares(pointer(event, frame))) };
  return { element: html("div", { class: "cms-zoom" }, tools), listeners, pan, draw };
}
