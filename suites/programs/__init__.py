"""Cases for a user's own test program, and how to read what it prints. Nothing here starts a process."""
