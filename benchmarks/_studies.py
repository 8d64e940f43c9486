"""The real studies, in the folder that CELLMENTOR_DATA names."""

import os
from pathlib import Path

import anndata as ad


def read_study(name: str) -> ad.AnnData:
    if not (folder := os.environ.get("CELLMENTOR_DATA")):
        raise SystemExit("Set CELLMENTOR_DATA to the folder of real data, which has cells/ inside.")
    return ad.read_h5ad(Path(folder, "cells", f"{name}.h5ad"))
