"""Reading from and writing to AnnData objects and files."""
