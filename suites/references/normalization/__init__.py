"""The references of the normalisations."""

from kernels.descriptors.normalization import (
    BatchNormalization,
    GroupNormalization,
    LayerNormalization,
    LocalResponse,
    Normalize,
)
from suites.references.normalization.norms import LocalResponseReference, NormalizeReference
from suites.references.normalization.standardization import StandardizationReference

REFERENCES = {
    BatchNormalization: StandardizationReference,
    LayerNormalization: StandardizationReference,
    GroupNormalization: StandardizationReference,
    Normalize: NormalizeReference,
    LocalResponse: LocalResponseReference,
}
