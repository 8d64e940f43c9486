"""Groups of rows: comparison and survival."""

from .survival import survival

__all__ = ["survival"]
