"""Check image files, and decode them to the pixels that a trainer would see."""
