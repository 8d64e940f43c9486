"""Deconvolution's edge to AnnData."""
