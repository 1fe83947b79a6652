"""One pass over a dataset. This is the only layer that changes the journal."""
