"""CellMentor and Vis-SPLIT for scanpy."""

from . import datasets, pl, pp, tl
from ._io.cbioportal import read_cbioportal
from ._io.model_file import read_model, write_model
from ._io.stored import StoredModel

__version__ = "0.1.0"
__all__ = ["StoredModel", "datasets", "pl", "pp", "read_cbioportal", "read_model", "tl", "write_model"]
