"""What the conv and ip drivers share."""

from suites.benchdnn import options, spatial
from suites.benchdnn.driver import TYPES, Settings, choice

OPTIONS = (
    options.direction("FWD_B"),
    options.types("dt", 3, bare=True),
    choice("bia-dt", "undef", *TYPES),
    *(options.tag(name, "any") for name in ("stag", "wtag", "dtag")),
)


def normalize(settings: Settings, descriptor: str) -> tuple[Settings, str]:
    """A direction that implies a bias also decides its type."""
    kept, descriptor = spatial.with_minibatch(settings, descriptor)
    if kept["dir"].endswith("B"):
        kept.pop("bia-dt", None)
    return kept, descriptor
