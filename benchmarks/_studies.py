"""The real studies, in the folder that CELLMENTOR_DATA names."""

import os
from pathlib import Path

import anndata as ad


def read_study(name: str, kind: str = "cells") -> ad.AnnData:
    if not (folder := os.environ.get("CELLMENTOR_DATA")):
        raise SystemExit(f"Set CELLMENTOR_DATA to the folder of real data, which has {kind}/ inside.")
    return ad.read_h5ad(Path(folder, kind, f"{name}.h5ad"))
