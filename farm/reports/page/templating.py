"""What the templates of the report and of the dashboard can use. All text is escaped."""

import time
from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from farm.model.scoreboard import status_name
from farm.printable import clock, counted, device_time, figure, percent, printable
from farm.reports import descriptions
from farm.reports.matrix_cell import matrix_cell

_PACKAGE = "farm.reports.page"
_MARKS = {"green": "✓", "red": "✗", "incomplete": "!", "running": "▶"}  # So that no page needs its colours.


def asset(name: str) -> str:
    return files(_PACKAGE).joinpath("static", name).read_text("utf-8")


def environment_for(*further: PackageLoader) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([*further, PackageLoader(_PACKAGE, ".")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    environment.filters |= {
        "count": "{:,}".format,
        "counted": counted,
        "clock": clock,
        "device_time": device_time,
        "figure": figure,
        "percent": percent,
        "when": _when,
    }
    environment.globals |= {
        "descriptions": descriptions,
        "marks": _MARKS,
        "matrix_cell": matrix_cell,
        "status_name": status_name,
        "links": None,  # The dashboard has pages to link to, and the report has none.
    }
    return environment


def _when(seconds: float, form: str = "%Y-%m-%d %H:%M %Z") -> str:
    return time.strftime(form, time.localtime(seconds))


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
