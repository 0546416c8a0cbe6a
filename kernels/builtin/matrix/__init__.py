"""Products on a GPU's matrix units."""
