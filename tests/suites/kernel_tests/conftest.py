import itertools

import pytest

from tests.support.kernel_tests import findings_of, write_test


@pytest.fixture
def run(harness, tmp_path):
    """Gives the finding of a test of some kernels, which has one case."""
    numbers = itertools.count()

    def finding(source, python, **context):
        (only,) = findings_of(harness, write_test(tmp_path / str(next(numbers)), source, python), **context)
        return only

    return finding
