"""Time the widget on 100,000 cells in real JupyterLab: frames a second while dragging, and a confirmed split.

Run as `python benchmarks/widget.py`, with chromium on PATH.
"""

from __future__ import annotations

import runpy
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from vis_split import many_cells

LAB = Path(__file__).parents[1] / "tests" / "widget" / "lab.py"
CELL = """
import anndata, cellmentor_sc as cms
adata = anndata.read_h5ad("cells.h5ad")
cms.tl.vis_split(adata, time_key="os_months", event_key="os_event")
cms.pl.explore(adata)
"""
# Moves the pointer once a frame, from inside the page, so that the driver's own delay is not counted.
SWEEP = """async ([x, y]) => {
  const count = document.querySelector(".cms-side output");
  const start = performance.now();
  let [frames, recounts] = [0, 0];
  while (performance.now() - start < 3000) {
    const before = count.textContent;
    window.dispatchEvent(new PointerEvent("pointermove", { clientX: x + 60 * Math.sin(frames++ / 10), clientY: y }));
    await new Promise(requestAnimationFrame);
    recounts += count.textContent !== before;
  }
  return [frames, recounts].map((total) => (1000 * total) / (performance.now() - start));
}"""


def main() -> None:
    with TemporaryDirectory() as folder:
        many_cells(100_000).write_h5ad(Path(folder) / "cells.h5ad")
        with runpy.run_path(str(LAB))["open_notebook"](Path(folder), [CELL]) as lab:
            widget, mouse = lab.widget(), lab.page.mouse
            for attempt in ("first", "second"):
                widget.drag((0.7, 0.1), (0.7, 0.9))
                middle = widget.place(".cms-frame", (0.7, 0.5))
                mouse.move(*middle)
                mouse.down()
                frames, recounts = lab.page.evaluate(SWEEP, middle)
                mouse.move(*middle)
                mouse.up()
                print(f"dragging: {frames:.0f} frames a second, of which {recounts:.0f} showed new counts")

                start = time.perf_counter()
                widget.click("Split")
                print(f"the {attempt} split, until every view is redrawn: {time.perf_counter() - start:.2f} s")
                assert widget.root.locator(".cms-node").count() == 3
                widget.click("Undo")


if __name__ == "__main__":
    main()
