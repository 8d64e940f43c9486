"""Groups of rows: comparison, survival, and cells to samples."""

from ..._data.groups import GroupComparison
from .comparison import compare_groups
from .description import describe_groups
from .samples import aggregate_samples
from .survival import SurvivalResult, survival

__all__ = ["GroupComparison", "SurvivalResult", "aggregate_samples", "compare_groups", "describe_groups", "survival"]
