"""All that is drawn for people. Nothing here is parsed as markup, so names stay text."""
