"""`clfarm bisect`: finds the revision that broke a case, or made it slower."""
