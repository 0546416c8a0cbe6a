"""Who is asking. It serves reservations, which are a courtesy, and proves nothing."""

import getpass
import os


def user_name() -> str:
    try:
        return os.environ.get("CLFARM_USER", "").strip() or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return f"user {os.getuid()}"
