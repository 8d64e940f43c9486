"""CellMentor's side of an AnnData: the reference, the query, the results and the stored format."""
