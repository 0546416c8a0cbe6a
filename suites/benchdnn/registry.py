"""The drivers that we have."""

from importlib import import_module

from suites.benchdnn.driver import KNOWN_NAMES, Dialect, Driver
from suites.benchdnn.intermediate import drivers as intermediate

# Each of these modules defines a CURRENT driver, and some a LEGACY one too.
_MODULES = (
    "binary bnorm concat conv deconv eltwise gnorm ip lnorm lrn matmul pool prelu reduction reorder "
    "resampling rnn sdpa shuffle softmax summation"
)
DRIVERS: dict[tuple[str, Dialect], Driver] = {
    (driver.name, dialect): driver
    for module in _MODULES.split()
    for dialect in Dialect
    if (driver := getattr(import_module(f"suites.benchdnn.{module}"), dialect.name, None))
}
DRIVERS |= {(driver.name, driver.dialect): driver for driver in intermediate.DRIVERS}


def find_driver(name: str, dialect: Dialect) -> Driver:
    if (name, dialect) in DRIVERS:
        return DRIVERS[name, dialect]
    have = ", ".join(sorted(other for other, its_dialect in DRIVERS if its_dialect is dialect))
    if name in KNOWN_NAMES:
        raise ValueError(f"clfarm has no {name} driver for the {dialect} dialect; it has {have}")
    raise ValueError(f"benchdnn has no driver named {name}; clfarm has {have}")
