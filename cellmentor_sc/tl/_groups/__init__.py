"""Groups of rows: comparison and survival."""

from .survival import SurvivalResult, survival

__all__ = ["SurvivalResult", "survival"]
