"""Results in files: saving them, and finding them again."""

import os
import pickle
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from numbers import Integral
from operator import attrgetter
from pathlib import Path
from typing import Any

from stream_sim.evaluation.hall_of_fame import HallOfFame
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.evaluation.storage import rebuild_scme
from stream_sim.formats.mapping.writer import mapping_text
from stream_sim.model.rules import Mapping
from stream_sim.support.errors import InputError
from stream_sim.support.files import atomic_path, check_file
from stream_sim.support.process import processors
from stream_sim.support.result_files import PICKLE, is_saved_mapping, sealed

_PROTOCOL = 5


def save_scme(
    scme: StreamCostModelEvaluation | Sequence[StreamCostModelEvaluation], path: str | os.PathLike[str]
) -> None:
    """Saves an SCME or a hall of fame. An earlier file stays whole until the new one is."""
    content = pickled(scme)
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def save_mapping(mapping: StreamCostModelEvaluation | Mapping, path: str | os.PathLike[str]) -> None:
    """Saves a mapping, or that of an SCME, as a YAML file. It replaces no file that a user wrote or edited."""
    if isinstance(mapping, StreamCostModelEvaluation):
        text = mapping_text(mapping.mapping, figures_line(mapping))
    elif isinstance(mapping, Mapping):
        text = mapping_text(mapping)
    else:
        raise InputError(f"save_mapping takes one SCME or its mapping, and then the path. It got {mapping!r:.60}.")
    check_file(path, "path", is_saved_mapping)
    with atomic_path(path) as scratch:
        scratch.write_text(sealed(text), encoding="utf-8")


def figures_line(scme: StreamCostModelEvaluation) -> str:
    """What the file of its mapping begins with."""
    return f"{scme.latency} cycles, {scme.energy:.12g} pJ."


def pickled(scme: StreamCostModelEvaluation | Sequence[StreamCostModelEvaluation]) -> bytes:
    result = list(scme) if isinstance(scme, Sequence) else scme
    if not _is_result(result):
        raise InputError(f"save_scme takes an SCME or a hall of fame, and then the path. It got {scme!r:.60}.")
    with ThreadPoolExecutor(min(processors(), 4)) as pool:  # a pickle has the steady states, whose kernels hold no lock
        list(pool.map(attrgetter("steady_state"), result if isinstance(result, list) else ()))
    return pickle.dumps(result, _PROTOCOL)


def load_scme(path: str | os.PathLike[str]) -> Any:
    """The SCME, or the list of them, that was saved in a file or in the folder of a run. It runs no code from there."""
    if Path(path).is_dir():
        path = Path(path, PICKLE)
    try:
        with Path(path).open("rb") as file:
            result = _Unpickler(file).load()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Give the path of a saved result.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception:  # damaged data can fail in any way
        raise InputError(f"{path}: this file is cut short, damaged, or not a pickle. Run the job again.") from None
    if not _is_result(result):
        raise InputError(f"{path}: this pickle holds no result. Give one that save_scme wrote.")
    return HallOfFame(result) if isinstance(result, list) else result


def is_saved_result(source: object) -> bool:
    """Whether this path is a result's rather than a workload's."""
    if not isinstance(source, str | os.PathLike):
        return False
    return Path(source).suffix.lower() in (".pickle", ".pkl") or Path(source, PICKLE).is_file()


def front_of(source: Any, label: str) -> list[StreamCostModelEvaluation]:
    """From an SCME, a hall of fame, a pickle of either, or the folder of a run."""
    if isinstance(source, str | os.PathLike):
        label, source = os.fspath(source), load_scme(source)
    front = list(source) if isinstance(source, list | tuple) else [source]
    if not front or not _is_result(front):
        raise InputError(f"{label}: give an SCME, a hall of fame, the path of its pickle, or the folder of its run.")
    return front


def solution_of(source: Any, solution: int, label: str) -> StreamCostModelEvaluation:
    """One of the front that `front_of` gives."""
    front = front_of(source, label)
    return front[checked_solution(solution, len(front), source if isinstance(source, str | os.PathLike) else label)]


def checked_solution(solution: Any, count: int, label: object) -> int:
    if isinstance(solution, bool) or not isinstance(solution, Integral) or int(solution) not in range(count):
        choice = f"a number from 0 to {count - 1}" if count > 1 else "0, the only one"
        raise InputError(f"{label}: there is no solution {solution!r:.60}. Give {choice}.")
    return int(solution)


def _is_result(result: object) -> bool:
    return all(
        isinstance(item, StreamCostModelEvaluation) for item in (result if isinstance(result, list) else [result])
    )


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("builtins", "list"):  # a hall of fame that `pickle` was given directly
            return list
        if (module, name) != (rebuild_scme.__module__, rebuild_scme.__name__):
            raise InputError(f"this pickle is not ours: it asks for {module}.{name}. Give one that save_scme wrote.")
        return partial(rebuild_scme)  # a pickle can set attributes on what it is given
