import pytest

from kernels.errors import DriverError
from kernels.probe import probe
from kernels.runtime.compiler import located


class Probe:
    def run(self, harness):
        probe(harness.device)
        return harness.device.hides_stray_stores


def test_a_device_with_wrong_answers_fails_the_probe(harness):
    probe(harness.device)
    with pytest.raises(DriverError, match="256 of 256 numbers wrong"):
        harness.run_with_fault([Probe()], "3.0f * shared", "1.0f + 3.0f * shared")


def test_the_probe_sees_whether_guard_bands_work(harness):
    probe(harness.device)
    assert not harness.device.hides_stray_stores
    assert harness.run_with_fault([Probe()], "answers[count] = 1.0f;", ";") == [True]


def test_a_log_that_ignores_line_directives_is_put_right():
    source = '#line 1 "a.cl"\nx\n#line 1 "b.h"\ny\n#line 2 "a.cl"\n\nz'
    assert located("<kernel>:4:1: y\n<kernel>:7:9: z", source) == "b.h:1:1: y\na.cl:3:9: z"


def test_a_failed_build_carries_its_log(harness):
    with pytest.raises(DriverError, match=r"(?s)the build failed.*no_such_function"):
        harness.run_with_fault([Probe()], "3.0f * shared", "no_such_function * shared")
