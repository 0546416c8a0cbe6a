"""The references for training: one runs freely, and one checks each update from the device's own weights."""

from suites.references.training.data import fill
from suites.references.training.descent import losses
from suites.references.training.updates import all_at_once, in_order

__all__ = ["all_at_once", "fill", "in_order", "losses"]
