"""The part of Python that specs use, interpreted from the syntax tree. Nothing in a spec is executed."""
