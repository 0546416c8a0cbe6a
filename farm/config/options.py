"""The options of `run`, each declared once.

The flags of the command line, the keys of a plan and the keywords of `clfarm.Farm.run` all come from here.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, get_args

PathName = str | os.PathLike[str]
Texts = str | Sequence[str]  # A repeatable option takes a list, or one value.
Paths = PathName | Sequence[PathName]
Labels = Texts | Mapping[str, str | int]
DataChoice = Literal[
    "usual", "hard", "every", "large", "tiny", "offset", "negative", "constant",
    "zeros", "subnormal", "masked", "nan", "infinite", "ends"
]  # fmt: skip
Options = Mapping[str, Any]  # Values by the options' names, which are spelt with `_`.


class Flag(NamedTuple):
    metavar: str | None
    help: str
    default: object = None
    least: int | None = None
    is_global: bool = False  # In a plan it holds for all parts, and so cannot stand in a [[run]].


class CaseOptions(TypedDict, total=False):
    """The options that say which cases are meant."""

    benchdnn: Annotated[Texts, Flag("ARGS", "A benchdnn command line, such as a __REPRO line.")]
    case: Annotated[Texts, Flag("ID", "A case id, as `clfarm list` prints it.")]
    driver: Annotated[str, Flag("NAME", "A batch's benchdnn driver, where it does not tell.")]
    dialect: Annotated[
        Literal["legacy", "intermediate", "current"], Flag(None, "A batch's dialect, where it does not tell.")
    ]
    generation: Annotated[Literal["q", "r"], Flag(None, "A spec's generator, where it does not tell.")]
    dim: Annotated[Texts, Flag("NAME=VALUE", "Fix a dynamic dimension of a model. Repeatable.")]
    as_: Annotated[Literal["f16", "bf16"], Flag(None, "Test a model's f32 layers in this type.")]
    match: Annotated[str, Flag("REGEX", "Keep the cases whose ids it is found in.")]
    fraction: Annotated[int, Flag("N", "Keep one case in N, by a hash of its id.", default=1, least=1)]
    program: Annotated[str, Flag("NAME", "Test a program from the workers' configuration.")]
    exec: Annotated[str, Flag("COMMAND", "Test a program on this machine, without a configuration.")]
    kind: Annotated[
        Literal["gtest", "benchdnn", "cts", "piglit", "ctest", "pytest", "command"],
        Flag(None, "The kind of the program of --exec, where its name does not tell."),
    ]
    config: Annotated[PathName, Flag("FILE", "The local worker's configuration.", is_global=True)]


class RunOptions(CaseOptions, total=False):
    skip: Annotated[Paths, Flag("FILE", "A skip list, or a folder of lists by platform. Repeatable.")]
    check_skips: Annotated[bool, Flag(None, "Run the skipped cases too, and list those that now pass.")]
    expect: Annotated[PathName, Flag("DIR", "Baselines, flakes and skips for each device model.")]
    platform: Annotated[
        str, Flag("ARCH-OS", "Take this platform's skip list. By default this machine's.", is_global=True)
    ]
    backend: Annotated[
        Texts,
        Flag("NAME", "Take this backend's skip list. By default cpu or gpu. Repeatable.", is_global=True),
    ]
    device: Annotated[
        Texts,
        Flag(
            "SEL",
            "cpu, gpu, a unit or model id, tag:NAME, or a part of a device's, platform's, driver's or "
            "worker's name. Repeatable.",
        ),
    ]
    require: Annotated[Texts, Flag("SEL[=N]", "Without so many healthy units the run is incomplete.")]
    spread: Annotated[
        Literal["model", "unit", "any"],
        Flag(None, "Run each case on every model and driver, on every unit, or once anywhere.", "model"),
    ]
    kernels: Annotated[Paths, Flag("DIR", "Add a kernel pack. Repeatable.")]
    kernel: Annotated[str, Flag("NAME", "Force one kernel. NAME:TUNABLE=VALUE also sets its tunables.")]
    untuned: Annotated[bool, Flag(None, "Ignore what `clfarm tune` has stored.")]
    build_options: Annotated[str, Flag("TEXT", "Add compiler options to every build.")]
    icd: Annotated[PathName, Flag("PATH", "Test this driver: its library, or a folder with its .icd file.")]
    build: Annotated[PathName, Flag("DIR", "Test this build of the --program.")]
    env: Annotated[Labels, Flag("KEY=VALUE", "Set a variable for the driver or the program. Repeatable.")]
    mode: Annotated[
        Literal["check", "perf"], Flag(None, "perf checks every eligible kernel, and then times it.", "check")
    ]
    data: Annotated[
        DataChoice,
        Flag(
            "SETS",
            "hard: all sets for your kernels, and a share for ours. Or usual, every, or one set's name.",
            "hard",
        ),
    ]
    recheck: Annotated[bool, Flag(None, "Check every element against the reference, whatever is known.")]
    sanitize: Annotated[bool, Flag(None, "Also run each kernel's small cases under Oclgrind, for races.")]
    fuzz: Annotated[str, Flag("DURATION", "Vary the cases for so long, and run the failures that it finds.")]
    op: Annotated[Texts, Flag("NAME", "Fuzz only this operation or Python test. Repeatable.")]
    seed: Annotated[int, Flag("N", "Draw the same cases as an earlier fuzzing did.", least=0)]
    allow_unimplemented: Annotated[bool, Flag(None, "A case that no kernel covers does not fail the run.")]
    timeout: Annotated[float, Flag("SECONDS", "For a case on the device. By default 60, and 1 a GFLOP.")]
    patience: Annotated[float, Flag("SECONDS", "How long to wait for a model's last unit or the server.", 30)]
    retries: Annotated[int, Flag("N", "How often a failure is tried again.", default=1, least=0)]
    repeat: Annotated[int, Flag("N", "Run each case N times, to catch flakes.", default=1, least=1)]
    against: Annotated[str, Flag("RUN", "Excuse the failures that this run has too.", is_global=True)]
    budget: Annotated[
        str, Flag("DURATION", "Run the likeliest failures first, and stop after so long.", is_global=True)
    ]
    max_fail: Annotated[int, Flag("N", "Stop after N red results.", least=1, is_global=True)]
    fail_on: Annotated[Literal["slower"], Flag(None, "In perf mode, a slower kernel is red.", is_global=True)]
    json: Annotated[
        PathName, Flag("FILE", "Write the results, one object a line. - is standard output.", is_global=True)
    ]
    junit: Annotated[PathName, Flag("FILE", "Write the results as JUnit XML.", is_global=True)]
    markdown: Annotated[PathName, Flag("FILE", "Write a summary for a pull request.", is_global=True)]
    label: Annotated[Labels, Flag("KEY=VALUE", "Record a commit or a build with the run.", is_global=True)]


_DECLARED = {name: get_args(hint) for name, hint in RunOptions.__annotations__.items()}
_PLAIN: dict[object, Any] = {PathName: str, Texts: list[str], Paths: list[str], Labels: list[str]}

FLAGS: dict[str, Flag] = {name: flag for name, (_, flag) in _DECLARED.items()}
TYPES = {name: _PLAIN.get(hint, hint) for name, (hint, _) in _DECLARED.items()}  # Once they are read.
RESULT_FILES = ("json", "junit", "markdown")
GATE = ("against", "budget", "max_fail", "fail_on")
PATHS = {name for name, (hint, _) in _DECLARED.items() if hint in (PathName, Paths)}
