"""Everything that a user types or reads. No layer below this one prints."""
