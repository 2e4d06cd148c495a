"""What an operator needs beyond plain arithmetic: slow functions, and further passes over its data."""

from typing import NamedTuple

from stream_sim.model.workload.network import Fold, Function, Layer


class VectorWork(NamedTuple):
    functions: tuple[Function, ...] = ()  # those among the operations of each point
    row_functions: tuple[Function, ...] = ()  # further ones, once for all the points that are reduced together
    reads: int = 1  # passes over its data
    writes: int = 1


_TRANSCENDENTAL = (
    "Acos Acosh Asin Asinh Atan Atanh Celu Cos Cosh Elu Erf Exp Expm1 Gelu Log Log1p Selu Sigmoid Sin Sinh "
    "Swish Tan Tanh"
)
_STANDARDIZE = VectorWork((), ("sqrt", "div"), reads=3)  # for the mean, the variance, and the result
_RESCALE = VectorWork((), ("sqrt", "div"), reads=2)
_WORK = {
    **dict.fromkeys(_TRANSCENDENTAL.split(), VectorWork(("exp",))),
    **dict.fromkeys(("Div", "Mod", "Reciprocal", "Softsign"), VectorWork(("div",))),
    "Sqrt": VectorWork(("sqrt",)),
    "Softplus": VectorWork(("exp",) * 2),
    "Mish": VectorWork(("exp",) * 3),
    # One pass finds the maximum, one stores the exponentials and sums them, and one scales them.
    "Softmax": VectorWork(("exp",), ("div",), reads=3, writes=2),
    "LogSoftmax": VectorWork(("exp",), ("exp",), reads=3),
    **dict.fromkeys(
        ("LayerNormalization", "InstanceNormalization", "GroupNormalization", "MeanVarianceNormalization"), _STANDARDIZE
    ),
    **dict.fromkeys(("RMSNormalization", "LpNormalization"), _RESCALE),
    "ReduceLogSumExp": VectorWork(("exp",), ("exp",), reads=2),
    "ReduceLogSum": VectorWork((), ("exp",)),
    **dict.fromkeys(("ReduceL2", "LpPool", "GlobalLpPool"), VectorWork((), ("sqrt",))),
    "LRN": VectorWork((), ("exp",) * 2),  # a power is a logarithm and an exponential
}


def functions_in(*ops: str) -> tuple[Function, ...]:
    return tuple(function for op in ops for function in _WORK.get(op, VectorWork()).functions)


def vector_work_of(layer: Layer) -> VectorWork:
    work = _WORK.get(layer.op, VectorWork())
    return work if layer.functions is None else work._replace(functions=layer.functions)


def functions_of(fold: Fold) -> tuple[Function, ...]:
    return functions_in(*fold.activations) if fold.functions is None else fold.functions
