"""Everything that is drawn on a terminal. Nothing is parsed as markup, so names stay plain text."""
