"""The command `cellmentor`."""
