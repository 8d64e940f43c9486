"""The CellMentor method: arrays in, arrays out."""
