"""What a case knows of results that have passed in full, so that the same bits need no reference again."""

from collections.abc import Collection, Iterable
from enum import StrEnum

TOKEN_BYTES = 16


class Checked(StrEnum):
    """How a result was judged."""

    REFERENCE = "reference"
    PROJECTION = "projection"
    DIGEST = "digest"

    @classmethod
    def of(cls, methods: Collection["Checked"]) -> "Checked":
        """Of a case with several checks: `digest` only if all were, and `projection` if any was."""
        if cls.PROJECTION in methods:
            return cls.PROJECTION
        return cls.DIGEST if set(methods) == {cls.DIGEST} else cls.REFERENCE


class VerifiedDigests:
    """Of one trial. An entry is a token, followed by what the check of those bits has shown.

    A token is the hash of a digest together with all that decides whether it is right. So an entry that is
    stale, or is another case's, matches nothing.
    """

    def __init__(self, known: Iterable[bytes] = ()) -> None:
        self.known = {entry[:TOKEN_BYTES]: entry[TOKEN_BYTES:] for entry in known}
        self.new: dict[bytes, bytes] = {}

    def new_entries(self) -> tuple[bytes, ...]:
        return tuple(token + shown for token, shown in self.new.items())
