"""The process that loads one driver and prints its devices."""

import os

import msgspec

from kernels.errors import DriverError
from workers.processes import die_with_parent


def main() -> None:
    die_with_parent()
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # A driver may print.
        from kernels.runtime.platforms import address_of, facts_of, list_devices

        try:
            answer.write(msgspec.json.encode([(facts_of(d), address_of(d)) for d in list_devices()]))
        except DriverError as error:
            answer.write(msgspec.json.encode(str(error)))
    os._exit(0)  # A driver may hang or crash as it unloads.


if __name__ == "__main__":
    main()
