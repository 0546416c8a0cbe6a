"""The arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Context, Option

from kernels.errors import InputError

if TYPE_CHECKING:
    from farm.model.request import Request
    from workers.transport.address import Address
    from workers.transport.server import Server

Sources = Annotated[
    list[str] | None,
    Argument(
        metavar="SOURCE",
        help="A benchdnn batch, a *.mod.py spec, a folder, a plan, or a built-in suite such as smoke.",
    ),
]
Benchdnn = Annotated[
    list[str] | None, Option(metavar="ARGS", help="A benchdnn command line, such as a __REPRO line.")
]
Cases = Annotated[list[str] | None, Option(metavar="ID", help="A case id, as `clfarm list` prints it.")]
Driver = Annotated[
    str | None, Option(metavar="NAME", help="A batch's benchdnn driver, where it does not tell.")
]
Dialect = Annotated[
    Literal["legacy", "current"] | None,
    Option(case_sensitive=False, help="A batch's dialect, where it does not tell."),
]
Generation = Annotated[
    Literal["q", "r"] | None, Option(case_sensitive=False, help="A spec's generator, where it does not tell.")
]
Match = Annotated[str | None, Option(metavar="REGEX", help="Keep the cases whose ids it is found in.")]
Fraction = Annotated[int, Option(metavar="N", min=1, help="Keep one case in N, by a hash of its id.")]

Kernels = Annotated[list[str] | None, Option(metavar="DIR", help="Add a kernel pack. Repeatable.")]
Kernel = Annotated[
    str | None,
    Option(
        metavar="NAME", help="Force one kernel, and with NAME:TUNABLE=VALUE its tunables. A misfit says so."
    ),
]
BuildOptions = Annotated[str, Option(metavar="TEXT", help="Add compiler options to every build.")]
Program = Annotated[
    str | None,
    Option(metavar="NAME", help="Test a gtest or benchdnn program from the workers' configuration."),
]
Config = Annotated[str | None, Option(metavar="FILE", help="The local worker's configuration.")]
Timeout = Annotated[
    float | None,
    Option(metavar="SECONDS", help="For a case on the device. By default 60, and 1 a GFLOP."),
]
Repeat = Annotated[int, Option(metavar="N", min=1, help="Run each case N times, to catch flakes.")]

Platform = Annotated[
    str,
    Option(metavar="ARCH-OS", help="Whose skip list this machine takes from a folder. By default its own."),
]
Backends = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Likewise for the backend. By default cpu or gpu. Repeatable."),
]

Farm = Annotated[
    str | None, Option(metavar="URL", envvar="CLFARM_URL", help="The farm's Redis. Without it, this machine.")
]
Devices = Annotated[
    list[str] | None,
    Option(
        metavar="SEL",
        help="cpu, gpu, a unit or model id, tag:NAME, or a part of a device's, platform's, driver's or "
        "worker's name. Repeatable.",
    ),
]

RunName = Annotated[
    str | None,
    Argument(metavar="RUN", help="A run's id or its start, SCHEDULE or SCHEDULE~N. By default the latest."),
]
JsonFile = Annotated[
    Path | None,
    Option("--json", metavar="FILE", help="Write the results, one object a line. - is standard output."),
]
JunitFile = Annotated[Path | None, Option("--junit", metavar="FILE", help="Write the results as JUnit XML.")]
JsonLines = Annotated[bool, Option("--json", help="One object a line.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask.")]
Detach = Annotated[bool, Option("--detach", help="Hand the run to `clfarm serve`, and print its id.")]

_KEYS = {"json_file": "json", "junit_file": "junit"}


def typed(command: Context) -> dict[str, Any]:
    """The options that were given, by the names of a plan's keys."""
    sources = {name: command.get_parameter_source(name) for name in command.params}
    given = [name for name, source in sources.items() if source and source.name == "COMMANDLINE"]
    return {_KEYS.get(name, name): command.params[name] for name in given if command.params[name] is not None}


def address_of(
    url: str | None, password_file: str | None = None, folder: Path | None = None
) -> "Address | None":
    """`folder` is where the URL's files are, if not in the working one."""
    from dataclasses import replace

    from farm.cli.passwords import password
    from workers.transport.address import Address

    if not url:
        return None
    address = Address.parse(url)
    if address.tls:
        files = {key: ((folder or Path()) / name).absolute() for key, name in address.tls.items()}
        if lost := next((file for file in files.values() if not file.is_file()), None):
            raise InputError(f"the farm's URL names {lost}, and there is no such file")
        address = replace(address, tls={key: str(file) for key, file in files.items()})
    return address if address.password else replace(address, password=password(password_file))


def check_fits_farm(request: "Request", address: "Address | None") -> None:
    if address and request.is_for_local_workers:
        raise InputError("on a farm, each worker states its own --config, --platform and --backend")


def server_of(url: str | None, subject: str) -> "Server":
    from workers.transport.server import Server

    if not (address := address_of(url)):
        raise InputError(f"{subject} needs a farm: give --farm URL, or set CLFARM_URL")
    return Server(address)
