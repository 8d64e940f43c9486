"""Time the widget in real JupyterLab: frames a second while dragging the divider, and seconds for a split.

Run as `python benchmarks/widget.py [--cells 1000000] [--on factors]`, with chromium on PATH.
"""

from __future__ import annotations

import argparse
import runpy
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import anndata as ad
import numpy as np
import pandas as pd
from vis_split import many_cells

LAB = Path(__file__).parents[1] / "tests" / "widget" / "lab.py"
CELL = """
import anndata, cellmentor_sc as cms
adata = anndata.read_h5ad("cells.h5ad")
cms.tl.vis_split(adata, use_rep={use_rep!r}, time_key="os_months", event_key="os_event", patient_key="patient")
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


def cells_on_factors(n_cells: int, n_factors: int = 30, n_types: int = 15) -> ad.AnnData:
    """Simulate the usage of factors by types from common to rare. No value is zero, which is the slowest case."""
    rng = np.random.default_rng(0)
    shares = 0.65 ** np.arange(n_types)
    types = rng.choice(n_types, n_cells, p=shares / shares.sum())
    profiles = rng.gamma(0.5, size=(n_types, n_factors)).astype(np.float32) + 0.1
    usage = profiles[types] * rng.standard_gamma(4, (n_cells, n_factors), dtype=np.float32)
    obs = pd.DataFrame(index=pd.RangeIndex(n_cells).astype(str))
    obs["cell_type"] = pd.Categorical.from_codes(types, pd.Index([f"type {number}" for number in range(n_types)]))
    obs["os_months"] = np.ceil(rng.exponential(1800, n_cells)) / 30  # known to the day
    obs["os_event"] = rng.random(n_cells) < 0.3
    return ad.AnnData(obs=obs, obsm={"X_factors": usage})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=1_000_000)
    parser.add_argument("--on", choices=["factors", "genes"], default="factors", help="30 factors or 2,000 genes")
    arguments = parser.parse_args()
    simulate, use_rep = (cells_on_factors, "X_factors") if arguments.on == "factors" else (many_cells, None)

    with TemporaryDirectory() as folder:
        adata = simulate(arguments.cells)
        # Each cell poses as a patient, so that the survival view is timed at full size too.
        adata.obs["patient"] = np.arange(adata.n_obs)
        adata.write_h5ad(Path(folder) / "cells.h5ad")
        with runpy.run_path(str(LAB))["open_notebook"](Path(folder), [CELL.format(use_rep=use_rep)]) as lab:
            widget, mouse = lab.widget(), lab.page.mouse
            print(f"{arguments.cells:,} cells on {arguments.on}")
            for node, names in (("root", ("A", "B")), ("A", ("C", "D"))):
                start = time.perf_counter()
                widget.open_node(node)
                print(f"opening {node}: {time.perf_counter() - start:.2f} s")

                widget.drag((0.5, 0.1), (0.5, 0.9))
                widget.name_sides(*names)
                middle = widget.place(".cms-frame", (0.5, 0.5))
                mouse.move(*middle)
                mouse.down()
                frames, recounts = lab.page.evaluate(SWEEP, middle)
                mouse.move(middle[0] + 5, middle[1])
                mouse.up()
                print(f"  dragging: {frames:.0f} frames a second, of which {recounts:.0f} showed new counts")

                start = time.perf_counter()
                widget.click("Split")
                print(f"  a split, until every view is redrawn: {time.perf_counter() - start:.2f} s")
                assert widget.part("hierarchy", names[1]).count() == 1


if __name__ == "__main__":
    main()
