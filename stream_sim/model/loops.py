"""The words that workloads, hardware and mappings share."""

from typing import Literal, NamedTuple, get_args

LOOPS = ("B", "G", "K", "C", "OZ", "OY", "OX", "FZ", "FY", "FX")
LOOP_COUNT = len(LOOPS)
B, G, K, C, OZ, OY, OX, FZ, FY, FX = range(LOOP_COUNT)

CHANNEL_LOOPS = (G, K)
SPACE_LOOPS = (B, OZ, OY, OX)
REDUCTION_LOOPS = (C, FZ, FY, FX)

Extents = tuple[int, ...]
"""One size per loop, in the order of `LOOPS`."""

Kind = Literal["conv", "matmul", "pool", "elementwise", "reduce"]
KINDS: tuple[Kind, ...] = get_args(Kind)

Role = Literal["inputs", "weights", "outputs"]
ROLES: tuple[Role, ...] = get_args(Role)
INPUTS, WEIGHTS, OUTPUTS = range(len(ROLES))


class OperandBits(NamedTuple):
    """The widths that a layer asks of a core."""

    activations: int
    weights: int | None = None  # of a convolution or matmul: its other operand, constant or not
