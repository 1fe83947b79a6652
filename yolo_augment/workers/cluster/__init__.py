"""Workers on a Ray cluster. Only connect.py may be imported without Ray."""
