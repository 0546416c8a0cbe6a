"""Lists the cases of a run, sends them to units in batches, and turns the reports into results."""
