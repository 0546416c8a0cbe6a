"""The built-in `selector` suite: cases on both sides of every boundary of every kernel's key."""
