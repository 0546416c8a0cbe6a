"""Oclgrind, which finds races and can play a small device."""

from pathlib import Path

import pytest

OCLGRIND = "/usr/lib/oclgrind/liboclgrind-rt-icd.so"
needs_oclgrind = pytest.mark.skipif(not Path(OCLGRIND).exists(), reason="Oclgrind is not installed")
