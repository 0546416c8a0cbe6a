import pytest

from kernels.errors import DriverError
from kernels.probe import probe


class Probe:
    def run(self, bench):
        probe(bench.device)


def test_a_device_with_wrong_answers_fails_the_probe(bench):
    probe(bench.device)
    with pytest.raises(DriverError, match="256 of 256 numbers wrong"):
        bench.run_with_fault([Probe()], "3.0f * shared", "1.0f + 3.0f * shared")


def test_a_failed_build_carries_its_log(bench):
    with pytest.raises(DriverError, match=r"(?s)the build failed.*no_such_function"):
        bench.run_with_fault([Probe()], "3.0f * shared", "no_such_function * shared")
