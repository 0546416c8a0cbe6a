"""The references of the normalisations."""

from kernels.descriptors.normalization import BatchNormalization, LayerNormalization, Normalize
from suites.references.normalization.norms import NormalizeReference
from suites.references.normalization.standardization import StandardizationReference

REFERENCES = {
    BatchNormalization: StandardizationReference,
    LayerNormalization: StandardizationReference,
    Normalize: NormalizeReference,
}
