"""Recipes and their effects. An effect draws random values into a plan, and touches no pixel."""
