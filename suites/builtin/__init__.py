"""The suites that come with clfarm, one package for each."""
