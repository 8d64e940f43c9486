"""The programs' edge to AnnData, and their stored format."""
