"""Reads a text file as people save them."""

from pathlib import Path

from kernels.errors import InputError

_LATIN_1 = "iso-8859-1"
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", _LATIN_1]


def read_text(path: Path) -> str:
    """Its lines end in a plain newline."""
    import chardet

    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    # Bytes that are no text are read all the same, so that their reader can name the line.
    encoding = chardet.detect(
        content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS, no_match_encoding=_LATIN_1
    )["encoding"]
    return content.decode(encoding or _LATIN_1, "replace").replace("\r\n", "\n").replace("\r", "\n")
