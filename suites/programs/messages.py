"""The message of a program's failure, and what failures of one cause share of it."""

import re

_OUTPUT = "\noutput:\n"
_PLACE = re.compile(r"(?:\S*/)?(\S+:\d+)|unknown file")
_NUMBER = re.compile(r"0x[0-9a-f]+|[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|-?\b(?:nan|inf)\b", re.IGNORECASE)
_ERROR = re.compile(r"^(?:(?:\S+: )?error\b|E {3}).*", re.IGNORECASE | re.MULTILINE)
_MOST_LINES, _MOST_CHARACTERS = 4, 200


def with_output(message: str, output: str) -> str:
    return message + (_OUTPUT + output if output else "")


def with_cause(message: str, output: str) -> str:
    """With the first line of the output that starts as an error does, or else with its last line."""
    found = _ERROR.search(output)
    cause = (found[0] if found else output.rstrip().rpartition("\n")[2]).strip()[:300]
    return f"{message}: {cause}" if cause else message


def signature(message: str) -> str:
    """One line: the first complaint, without its place in the source, its numbers and its addresses."""
    lines: list[str] = []
    for line in filter(None, map(str.strip, message.partition(_OUTPUT)[0].splitlines())):
        if _PLACE.fullmatch(line) or line == "Google Test trace:":
            if lines:
                break
        elif not line.startswith("Which is:"):
            lines.append(line)
    text = " ".join(" ".join(lines[:_MOST_LINES]).split())
    return _NUMBER.sub("N", text)[:_MOST_CHARACTERS]
