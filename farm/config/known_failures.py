"""What is known of a failure, as it stands in a baseline or a flake list.

deqp-runner allows one field after the status, and no comma in it. So that field reads KEY=VALUE;KEY=VALUE.
"""

import re
from datetime import date
from urllib.parse import quote, unquote

from msgspec.structs import asdict

from kernels.errors import InputError
from suites.model.expectations import KnownFailure

FLAKE_COMMENT = "# known: "  # A flake list has no fields, so they follow this on the line above.
_RESERVED = re.compile(r"""[%,;"']|(?<= )#|[^\S ]""")


def fields_in(text: str) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in text.split(";"))
    return {key.strip().lower(): unquote(value.strip()) for key, equals, value in pairs if equals}


def known_failure_in(fields: dict[str, str], place: str) -> KnownFailure:
    """Other keys are left to other tools, and to later releases."""
    own = {key: fields[key] for key in KnownFailure.__struct_fields__ if fields.get(key)}
    dates = {key: checked_date(own[key], f"{place}: {key}") for key in ("since", "until") if key in own}
    return KnownFailure(**own | dates)


def checked_date(text: str, what: str) -> str:
    try:
        return date.fromisoformat(text.strip()).isoformat()
    except ValueError:
        raise InputError(f"{what} '{text:.40}' must be a date, such as 2027-03-31") from None


def as_field(known: KnownFailure, data_version: int = 1) -> str:
    fields = {"data": str(data_version) if data_version > 1 else "", **asdict(known)}
    escaped = {key: _RESERVED.sub(lambda found: quote(found[0]), value) for key, value in fields.items()}
    return ";".join(f"{key}={value}" for key, value in escaped.items() if value)
