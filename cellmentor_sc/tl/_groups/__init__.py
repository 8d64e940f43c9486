"""Groups of rows: comparison, survival, and cells to samples."""

from ..._clinical.adata.comparison import GroupComparison
from ..._clinical.adata.survival import SurvivalResult
from .comparison import compare_groups
from .description import describe_groups
from .samples import aggregate_samples
from .survival import survival

__all__ = ["GroupComparison", "SurvivalResult", "aggregate_samples", "compare_groups", "describe_groups", "survival"]
