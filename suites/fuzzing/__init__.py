"""Makes new cases from known ones, for `clfarm fuzz`. They may be invalid, and are then drawn again."""
