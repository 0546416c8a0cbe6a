"""Runs cases in the test's own process, with or without a planted fault."""

import copy
import os
from contextlib import nullcontext
from unittest import mock

from kernels.planning.plan import Program
from kernels.runtime.cache import CacheFolder
from suites.benchdnn.reader import read_command
from suites.model.context import Context
from suites.model.digests import VerifiedDigests
from suites.model.source import Reading


def cases_of(command, dialect=None):
    return [entry.case for entry in read_command(command, Reading(dialect=dialect))]


class LocalHarness:
    store = None

    def __init__(self, cl_device, cache):
        from kernels.runtime.device import Device

        self._cl_device, self._cache = cl_device, cache
        self.device, self.context = Device(cl_device, cache), Context()

    @classmethod
    def on(cls, location, folder):
        cache = CacheFolder(folder)
        os.environ.update(cache.driver_environment(), PYOPENCL_NO_CACHE="1")

        from kernels.probe import probe
        from kernels.runtime.platforms import list_devices

        harness = cls(list_devices()[location.index], cache)
        probe(harness.device)
        return harness

    @property
    def verified(self):
        """Nothing is known, unless a test keeps a store here."""
        return self.store or VerifiedDigests()

    def enter(self, phase, kernel=None, flops=0, cold=False):
        pass

    def use_data(self, hard_set):
        pass

    def reserve(self, on_device, on_host):
        pass

    def alone(self):
        return nullcontext(True)

    def fresh(self):
        """On the same device, with nothing built."""
        harness = LocalHarness(self._cl_device, self._cache)
        harness.device.can_protect, harness.store = self.device.can_protect, self.store
        harness.context = self.context
        return harness

    def with_context(self, context):
        harness = copy.copy(self)
        harness.context = context
        return harness

    def run_with_fault(self, cases, right, wrong):
        """The findings, when `wrong` stands in the kernels' sources wherever `right` did."""
        original, planted = Program.source, []

        def source(program):
            planted.append(right in original(program))
            return original(program).replace(right, wrong)

        harness = self.fresh()
        with mock.patch.object(Program, "source", source):
            findings = [case.run(harness) for case in cases]
        assert any(planted), f"no kernel that ran holds: {right}"
        return findings
