"""The same examples every time. CLFARM_TEST_LONG makes them many more."""

import os

from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=2000 if os.environ.get("CLFARM_TEST_LONG") else 40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
