"""The float RNN kernels again, with tuned products in place of their general ones."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from kernels import rnn
from kernels.descriptors.rnn import Rnn
from kernels.descriptors.tensor import DataType
from kernels.devices import DeviceFacts
from kernels.gemm import Block, parts_of
from kernels.planning.kernel import Kernel
from kernels.planning.plan import Launch, Plan
from kernels.products.composite import Products, cached_on_cpu, tuned_twin
from kernels.products.product import Matrix, Product, Term


def _matrix(block: Block) -> Matrix:
    return Matrix(block.tensor, DataType.F32, block.offset, block.pitch, block.column_stride)


def _replacement(launch: Launch, products: Products) -> Sequence[Launch]:
    if not (parts := parts_of(launch)):
        return [launch]
    a, b, c, accumulate = parts
    term = Term(_matrix(a), _matrix(b), a.columns)
    return products.launches(
        Product(c.rows, c.columns, (term,), _matrix(c), _matrix(c) if accumulate else None)
    )


def _plan(general: Kernel, network: Rnn, device: DeviceFacts) -> Plan:
    plan, products = general.plan(network), Products(device)
    launches = tuple(one for launch in plan.launches for one in _replacement(launch, products))
    return products.completed(replace(plan, launches=launches))


def _reserve(network: Rnn, device: DeviceFacts) -> str | None:
    return cached_on_cpu(network.state_width * network.gates * network.hidden, device, "a step")


# The sums of rnn_int8 must be exact, and the tuned products add in f32.
KERNELS = tuple(
    tuned_twin(one, partial(_plan, one), reserve=_reserve) for one in rnn.KERNELS if one.name != "rnn_int8"
)
