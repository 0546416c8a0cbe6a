"""From red results to their causes."""
