"""Tuned matrix products: four methods, and the kernels of the operations that come down to them."""

from kernels.products import contractions, recurrent, single

KERNELS = (*single.KERNELS, *recurrent.KERNELS, *contractions.KERNELS)
