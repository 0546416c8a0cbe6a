"""The built-in `operations` suite: seeded cases for every operation, function, type and edge."""
