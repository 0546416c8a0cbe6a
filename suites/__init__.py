"""What to test and what is right: cases, their sources, references and the checker."""
