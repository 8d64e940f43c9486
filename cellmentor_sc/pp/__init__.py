"""Preprocessing: the genes and the rank that a CellMentor fit would choose."""
