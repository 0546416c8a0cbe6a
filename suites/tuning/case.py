"""A measurement as a case that a worker can run."""

from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from suites.kernel_tests.case import KernelTestCase
from suites.model.case import Case, Finding, Harness, Lowered
from suites.tuning.request import SUITE, Measurement


@dataclass(frozen=True, slots=True)
class TuningCase:
    measurement: Measurement
    tuned: Lowered | KernelTestCase

    suite = SUITE

    @property
    def id(self) -> str:
        return self.measurement.id

    def run(self, harness: Harness) -> Finding:
        from suites.tuning.measurement import check_and_time, check_and_time_test

        if isinstance(self.tuned, KernelTestCase):
            return check_and_time_test(self.measurement, self.tuned, harness)
        return check_and_time(self.measurement, self.tuned.operations()[self.measurement.operation], harness)


def parse(data: bytes | None, parse_inner: Callable[[str, bytes | None], Case]) -> TuningCase:
    if data is None:
        raise ValueError("only `clfarm tune` makes such cases")
    measurement = msgspec.json.decode(data, type=Measurement)
    if not isinstance(tuned := parse_inner(measurement.case, measurement.data), Lowered | KernelTestCase):
        raise ValueError(f"{measurement.case} runs no kernel that can be tuned")
    return TuningCase(measurement, tuned)
