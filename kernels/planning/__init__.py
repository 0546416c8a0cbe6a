"""What a kernel is, and how it describes its launches."""
