"""What a user can do with a farm. The command line and the `clfarm` package both call it.

Nothing here prints or exits. It returns records, logs warnings and raises `ClfarmError`.
"""

from farm.client.client import Client

__all__ = ["Client"]
