"""Gives every process of a benchmark the suite `idle`, whose cases only sleep. clfarm has no such suite.

CLFARM_IDLE is the number of cases and their mean seconds. CLFARM_IDLE_FACTOR slows one worker.
A case that slept gives the time at which it woke as its message.
"""

import os
import random
import time
from dataclasses import dataclass

from suites import catalog
from suites.model.case import Entry, Finding, Outcome

FACTOR = float(os.environ.get("CLFARM_IDLE_FACTOR", "1"))


@dataclass(frozen=True, slots=True)
class Idle:
    id: str
    suite = "idle"

    def run(self, harness):
        if seconds := FACTOR * float(self.id.rpartition("/")[2]):
            time.sleep(seconds)
            return Finding(Outcome.PASS, str(time.time()), time_us=seconds * 1e6)
        return Finding(Outcome.PASS)


class Cases:
    def __init__(self):
        count, mean = os.environ["CLFARM_IDLE"].split()
        self.count, self._mean = int(count), float(mean)

    def __iter__(self):
        draw = random.Random(0)
        for number in range(self.count):
            yield Entry(Idle(f"idle/{number}/{self._mean * draw.uniform(0.1, 1.9):.3f}"))


catalog.BUILT_IN["idle"] = lambda: [Cases()]
catalog._ID_PARSERS["idle"] = lambda case_id, _: Idle(case_id)
