"""The records that suites and the farm share: cases, findings, sources and a run's context."""
