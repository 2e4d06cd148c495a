"""Takes the user's cost models to a sweep's workers, which may have neither them nor their modules."""

import inspect
import pickle
from collections.abc import Iterable

import cloudpickle

from stream_sim.model.cost_models import cost_model_named, register_cost_model
from stream_sim.support.errors import UserCodeError


def packed_models(names: Iterable[str]) -> bytes:
    """With the code and the values of their own modules, so that a point of an older model is not taken for done."""
    models = {name: cost_model_named(name) for name in sorted(set(names))}
    own = (inspect.getmodule(getattr(model, "func", model)) for model in models.values())
    modules = {x for x in own if x and x.__name__ not in cloudpickle.list_registry_pickle_by_value()}
    try:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        return cloudpickle.dumps(models) if models else b""
    except Exception as error:
        raise UserCodeError(
            f"The cost model {', '.join(models)} cannot be sent to a worker: {error!r}. "
            "Keep open files and locks out of what it refers to."
        ) from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def register_packed(packed: bytes) -> None:
    for name, model in (pickle.loads(packed) if packed else {}).items():
        register_cost_model(name, model)
