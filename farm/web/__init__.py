"""The dashboard: read-only pages about a farm and its history, each also as JSON."""
