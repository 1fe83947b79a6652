"""Define each setting once, and load the values."""
