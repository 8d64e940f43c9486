"""AnnData as every method reads and writes it: the matrix, gene names, columns of `obs` and slots."""
