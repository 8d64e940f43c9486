"""What models and trees share in storage: the codec, the file, and the migrations."""
