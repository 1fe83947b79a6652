"""The renderer that runs the DALI graph of augment.py, on a GPU or on the CPU back end."""
