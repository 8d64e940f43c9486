"""CellMentor and Vis-SPLIT for scanpy."""

from . import datasets, get, pl, pp, tl
from ._cbioportal.adata import read_cbioportal
from ._data.entries import StoredModel
from ._model_files import read_model, write_model
from ._report.page import write_report

__version__ = "0.3.0"
__all__ = ["datasets", "get", "pl", "pp", "tl"]
__all__ += ["StoredModel", "read_cbioportal", "read_model", "write_model", "write_report"]
