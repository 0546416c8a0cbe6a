"""Cases that run another case in a special way, to learn why it fails."""
