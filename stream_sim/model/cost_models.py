"""The public interface of a cost model, and the models that a hardware file may name."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import entry_points

from stream_sim.model.hardware.accelerator import CoreType
from stream_sim.support.errors import InputError, UserCodeError, listing

ENTRY_POINTS = "stream_sim.cost_models"


@dataclass(frozen=True)
class Cost:
    """Of one tile, in the core's own cycles, from its operands in the outermost memories to its results there."""

    cycles: float
    energy_pj: float
    # By the memory's name and the port's number there. None is for each operand to cross its port once.
    port_cycles: Mapping[tuple[str, int], float] | None = None
    lanes: Mapping[str, int] = field(default_factory=dict)  # in use, by dimension of the array: only ours tells


@dataclass(frozen=True)
class Tile:
    op: str  # the layer's ONNX op type
    kind: str
    sizes: Mapping[str, int]  # along each loop
    activation_bits: int
    weight_bits: int | None  # None but in a convolution or matmul
    output_bits: int
    input_density: float
    weight_density: float
    sparsity: str | None  # of the weights, such as "2:4"
    begins: bool  # its reduction; else it takes up partial sums
    ends: bool  # its reduction; else it leaves partial sums
    keeps_weights: bool  # the tile before has left them in the core's inner memories
    core: CoreType = field(repr=False)
    default_cost: Callable[[], Cost | None] = field(repr=False, compare=False)  # ours; None if no loop nest fits

    @property
    def points(self) -> int:
        """Of its loop nest: a convolution's or matmul's MACs."""
        return math.prod(self.sizes.values())

    def __str__(self) -> str:
        return f"{self.op} {' '.join(f'{loop}={size}' for loop, size in self.sizes.items() if size > 1)}".strip()


CostModel = Callable[[Tile], Cost | None]
"""It returns None for a tile that the core cannot run."""

_REGISTERED: dict[str, CostModel] = {}


def register_cost_model(name: str, model: CostModel) -> None:
    """Lets a core type have `cost_model: name`. docs/guides/own-models.md has examples."""
    if not (isinstance(name, str) and name and callable(model)):
        raise InputError("register_cost_model: give a name, and then a function from a Tile to a Cost.")
    _REGISTERED[name] = model


def is_available(name: str) -> bool:
    return name in _REGISTERED or name in entry_points(group=ENTRY_POINTS).names


def cost_model_named(name: str) -> CostModel:
    if name in _REGISTERED:
        return _REGISTERED[name]
    installed = entry_points(group=ENTRY_POINTS)
    if name not in installed.names:
        known = f" There are: {listing(names)}." if (names := sorted({*_REGISTERED, *installed.names})) else ""
        raise UserCodeError(
            f'The cost model "{name}" is neither registered nor installed. Call stream_sim.register_cost_model, or '
            f"install a package that has it among its entry points of {ENTRY_POINTS}.{known}"
        )
    try:
        model: CostModel = installed[name].load()
    except Exception as error:
        raise UserCodeError(f'The cost model "{name}" cannot be loaded: {error!r}. Repair its package.') from error
    return model
