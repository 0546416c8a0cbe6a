"""Writes the reference of the operations from the registry.

python -m tests.docs.operations_page > docs/reference/operations.md
"""

import re

from farm.analysis.operations import by_meaning, describe_all, tensor_meanings
from kernels.descriptors.fused import FUSED

HEAD = """\
# Operations

<!-- Generated: python -m tests.docs.operations_page > docs/reference/operations.md -->

```console
$ clfarm ops softmax
```

That command prints what this page says of one operation, and then a manifest and an empty kernel to start
from. With `--json` each operation is one object, with `name`, `definition`, `tensors`, `sizes`, `features`,
`tables`, `layouts` and `kernels`; a single operation also has `example`, `manifest` and `source`.
[Pack manifests](packs.md) says how a manifest uses these names.
"""
SHARED = FUSED.flat


def listed(names):
    """A long run of numbered names is shown by its ends."""
    if len(names) > 3 and len({re.sub(r"\d", "", name) for name in names}) == 1:
        return f"`{names[0]}` to `{names[-1]}`"
    return ", ".join(f"`{name}`" for name in names)


def table(sections):
    rows = (
        f"| {kind} | {listed(names)} | {meaning.replace('|', '&#124;')} |"
        for kind, meanings in sections.items()
        for names, meaning in by_meaning(meanings)
    )
    return "\n".join(["| | Names | Meaning |", "| --- | --- | --- |", *rows])


def section(description):
    is_fused = "post_ops" in description.sizes
    whole = {
        "Tensor": tensor_meanings(description),
        "Size": description.sizes,
        "Feature": description.features,
    }
    shared = {"Tensor": SHARED.tensors, "Size": SHARED.sizes, "Feature": SHARED.features}
    own = {
        kind: {name: meaning for name, meaning in meanings.items() if not (is_fused and name in shared[kind])}
        for kind, meanings in whole.items()
    }
    notes = [f"Its layouts are {listed(description.layouts)}."] if description.layouts else []
    notes += ["It also has [post-ops and layouts](#post-ops-and-layouts)."] if is_fused else []
    notes += [f"Built in: {', '.join(f'`{name}`' for name in description.kernels)}."]
    definition = re.sub(r"[*]", r"\\*", description.definition)
    return "\n\n".join(
        [f"## {description.name}", definition, table(own | {"Table": description.tables}), "\n".join(notes)]
    )


def page():
    descriptions = describe_all()
    matmul = next(description for description in descriptions if description.name == "matmul")
    tensors = {name: meaning for name, meaning in tensor_meanings(matmul).items() if name in SHARED.tensors}
    parts = [
        HEAD.rstrip(),
        ",\n".join(f"[{each.name}](#{each.name})" for each in descriptions) + ".",
        "## Post-ops and layouts",
        "Most operations have these names too.",
        table({"Tensor": tensors, "Size": SHARED.sizes, "Feature": SHARED.features}),
        *map(section, descriptions),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    print(page(), end="")
