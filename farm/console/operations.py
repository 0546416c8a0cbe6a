"""What `clfarm ops` prints."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence

from rich.text import Text

from farm.analysis.operations import OperationDescription, by_meaning, tensor_meanings
from farm.console.cells import HEADING, QUIET, columns, text

_WIDTH = 100


def overview_lines(descriptions: Sequence[OperationDescription]) -> Iterator[Text]:
    yield from columns([["Operation", "computes"], *([op.name, op.summary] for op in descriptions)], "<<")
    yield text(
        "`clfarm ops NAME` shows an operation's tensors, sizes and features, and a manifest to start from.",
        QUIET,
    )


def operation_lines(description: OperationDescription) -> Iterator[Text]:
    yield text(description.name, HEADING)
    yield from map(text, description.definition.splitlines())
    yield from _section("Tensors", tensor_meanings(description))
    yield from _section("Sizes", description.sizes)
    features = "Features: a kernel is offered a problem only if it lists all that the problem has"
    yield from _section(features, description.features)
    yield from _section("Tables", description.tables)
    yield from _section("Layouts", dict.fromkeys(description.layouts, "The axes, from the outermost in."))
    yield from _section("Built-in kernels", dict.fromkeys(description.kernels, ""))
    if description.manifest and description.source:
        name = f"my_{description.name}"
        for file, content in {"kernels.toml": description.manifest, f"{name}.cl": description.source}.items():
            yield from (text(""), text(f"To start, save this as {name}/{file}:", HEADING), text(""))
            yield from map(text, content.splitlines())
        yield from (text(""), text("Then try it:", HEADING), text(""))
        yield text(f"clfarm run --kernels {name} --case {description.example}")


def _section(title: str, meanings: Mapping[str, str]) -> Iterator[Text]:
    if meanings:
        yield from (text(""), text(title, HEADING))
    for names, meaning in by_meaning(meanings):
        listed = textwrap.wrap(", ".join(names), _WIDTH - 2, break_on_hyphens=False)
        yield from (text(f"  {line}", "bold") for line in listed)
        yield from (text(f"      {line}") for line in textwrap.wrap(meaning, _WIDTH - 6))
