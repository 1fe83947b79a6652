"""The output folder: its files, their names, and the journal that records them."""
