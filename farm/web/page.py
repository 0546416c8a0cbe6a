"""What a view returns, and how it reads an address's query."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

import msgspec

from kernels.errors import InputError

T = TypeVar("T")


class Page(NamedTuple):
    template: str
    context: Mapping[str, object]
    data: Callable[[], object]  # The same, for JSON.
    is_live: bool = False  # It changes from second to second.


class BadQuery(InputError):
    """Any other `InputError` means that what the address names is not there."""


def parsed(query: Mapping[str, str], kind: type[T]) -> T:
    """A form sends its empty fields too."""
    try:
        return msgspec.convert({name: value for name, value in query.items() if value}, kind, strict=False)
    except msgspec.ValidationError as error:
        raise BadQuery(f"this address cannot be used: {error}") from None
