"""oneDNN's verbose log, which has a line for each primitive that an application ran."""
