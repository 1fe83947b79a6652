"""Parse and write label files and dataset descriptions."""
