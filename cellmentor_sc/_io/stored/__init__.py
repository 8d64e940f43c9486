"""What models and trees share in storage: finding an entry, the codec, and the file."""
