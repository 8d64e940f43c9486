"""The one reader of a matrix: which slot, which genes, which scale, and its rows in blocks."""
