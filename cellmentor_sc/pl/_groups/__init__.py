"""Plots of groups of rows: comparison and survival."""

from .comparison import compare_groups
from .survival import survival

__all__ = ["compare_groups", "survival"]
