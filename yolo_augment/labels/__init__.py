"""Labels as arrays, and how they move with an image."""
