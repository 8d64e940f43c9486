"""The clinical methods' edge to AnnData."""
