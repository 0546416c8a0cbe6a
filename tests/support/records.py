"""Records for tests of the parts that need no device."""

import threading

from farm.model.records import Attempt, Part, PlannedCase, Run, Target
from farm.model.request import Request, Selection
from farm.model.verdicts import judge
from kernels.devices import DeviceFacts
from suites.model.case import Finding
from workers.protocol import Unit


def facts(name="Card", kind="gpu", platform="Vendor CL", driver="1.0", **more):
    sizes = {"compute_units": 1, "memory": 2**32, "max_allocation": 2**30, "alignment": 128}
    names = {"vendor": "Vendor", "platform_version": "OpenCL 3.0"}
    return DeviceFacts(name=name, kind=kind, platform=platform, driver=driver, **{**names, **sizes, **more})


def unit(worker="w", ordinal=0, tags=(), **more):
    return Unit(worker=worker, ordinal=ordinal, facts=facts(**more), host="host", tags=tags)


def run(suites=None, **more):
    about = {"id": "run-1", "release": "0", "farm": None, "host": "elsewhere", "pid": 1, "started": 0.0}
    plan = {"request": Request(selection=Selection(sources=("smoke",))), "targets": (Target(0, "Card"),)}
    fields = {**about, **plan, **more}
    targets = tuple(target.number for target in fields["targets"])
    return Run(parts=(Part(request=fields["request"], targets=targets, suites=suites or {}),), **fields)


def result(*outcomes, number=0, case="benchdnn/x", suite="s", on=None, target=0, allow=False, **finding):
    attempts = [Attempt(on or unit(), Finding(outcome, **finding), 0.5) for outcome in outcomes]
    return judge(PlannedCase(number, case, suite), target, attempts, allow)


class Waits(threading.Event):
    """An observer of locks, which is set once one of them has had to wait."""

    def on_wait(self, is_new):
        self.set()
