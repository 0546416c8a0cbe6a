"""Reads a text file as people save them."""

from pathlib import Path

from kernels.errors import InputError

MOST_BYTES = 128 << 20  # Most kinds of file have a lower limit of their own.

_LATIN_1 = "iso-8859-1"
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", _LATIN_1]


def read_text(path: Path, most_bytes: int = MOST_BYTES) -> str:
    """Its lines end in a plain newline."""
    import chardet

    try:
        with path.open("rb") as file:
            content = file.read(most_bytes + 1)  # A pipe or a device has no size to ask for.
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if len(content) > most_bytes:
        raise InputError(f"{path}: it is larger than the limit of {most_bytes >> 20} MB")
    # Bytes that are no text are read all the same, so that their reader can name the line.
    encoding = chardet.detect(
        content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS, no_match_encoding=_LATIN_1
    )["encoding"]
    return content.decode(encoding or _LATIN_1, "replace").replace("\r\n", "\n").replace("\r", "\n")
