"""The arguments and options that several commands share."""

import functools
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from farm.config.options import FLAGS, TYPES
from kernels.tomlfile import spelled

if TYPE_CHECKING:
    from farm.client import Client as Client

Command = Callable[..., None]
FarmUrl = Annotated[
    str | None, Option(metavar="URL", envvar="CLFARM_URL", help="The farm's Redis. Without it, this machine.")
]
RunName = Annotated[
    str | None,
    Argument(
        metavar="RUN", help="A run's id or its start, SCHEDULE, SCHEDULE~N or a label. By default the latest."
    ),
]
JsonLines = Annotated[bool, Option("--json", help="One object a line.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask.")]
_SOURCES = (
    "A Python test, an ONNX model, a benchdnn batch, a spec, a folder, a plan, or a suite such as smoke."
)


def command(*names: str, **own_help: str) -> Callable[[Command], Command]:
    """Give a command `--farm`, and the options of `run` that are named. `own_help` replaces their help.

    The function gets a `Client` first. If options are named, it then gets those that the user typed.
    """

    def decorate(function: Command) -> Command:
        @functools.wraps(function)
        def wrapper(context: Context, farm: str | None, **values: Any) -> None:
            from farm.client import Client

            flags = {name: values.pop(name) for name in names}
            # Some releases of click count a list of arguments that was left out as typed.
            typed = (name for name in names if flags[name] is not None and _was_typed(context, name))
            given = {name: flags[name] for name in typed}
            with Client(farm) as client:
                function(client, *([given] if names else []), **values)

        own = list(signature(function).parameters.values())[2 if names else 1 :]
        parameters = [_flag(name, own_help.get(name)) for name in names]
        parameters += [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in own]
        parameters += [_parameter("farm", FarmUrl), _parameter("context", Context)]
        wrapper.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate


def _was_typed(context: Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


def _parameter(name: str, annotation: object, default: object = None) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _flag(name: str, own_help: str | None) -> Parameter:
    if name == "sources":
        return _parameter(name, Annotated[list[str], Argument(metavar="SOURCE", help=_SOURCES)])
    flag, spelling = FLAGS[name], f"--{spelled(name)}"
    option = Option(
        spelling, metavar=flag.metavar, help=own_help or flag.help, min=flag.least, case_sensitive=False
    )
    return _parameter(name, Annotated[TYPES[name], option], flag.default)
