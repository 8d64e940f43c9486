"""CellMentor."""
