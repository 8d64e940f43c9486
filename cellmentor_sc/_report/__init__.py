"""One page that a biologist can judge a set of labels by."""
