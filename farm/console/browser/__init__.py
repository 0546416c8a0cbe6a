"""`clfarm triage -i`: from the matrix down to one mismatch, with the keyboard."""
