"""What changed between two runs, devices or drivers."""
