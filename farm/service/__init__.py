"""The long-running processes of a shared farm: `clfarm serve` and `clfarm worker`."""
