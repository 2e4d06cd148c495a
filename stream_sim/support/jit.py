"""How our kernels are compiled.

Kernels allocate nothing: Python hands them arrays of records, alone or in named tuples. So Numba's
reference counting can be off, which would otherwise cost more than the work, and they compile fast.
"""

import hashlib
import inspect
import re
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable

from stream_sim.support.version import __version__

Function = TypeVar("Function", bound=Callable[..., Any])
Array = np.ndarray[Any, Any]
Record = Any  # one element of an array of records; a view, so that setting a field changes the array

_NO_CACHE = "stream-sim compiles its kernels at every start. Set NUMBA_CACHE_DIR to a folder that you may write to."

NONE = -1  # in place of an index
INDEX = np.int32
NUMBER = np.int64
REAL = np.float64
FLAG = np.bool_


def record(**fields: Any) -> np.dtype[Any]:
    """A record type whose fields are attributes, compiled or not."""
    assert not any(hasattr(np.record, name) for name in fields), "NumPy's own attribute would hide this field"
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


def helper(function: Function) -> Function:
    """Compiles a function into the kernels that call it."""
    return cast(
        Function, register_jitable(_nrt=False, no_cfunc_wrapper=True, forceinline=True, error_model="numpy")(function)
    )


def routine(function: Function) -> Function:
    """A helper too large to copy into each of its callers."""
    return cast(Function, register_jitable(_nrt=False, no_cfunc_wrapper=True, error_model="numpy")(function))


def kernel(function: Function) -> Function:
    """Compiles a function that Python calls, and keeps the result on disk. Other threads run meanwhile."""
    return _compiled(function, nogil=True)


def brief_kernel(function: Function) -> Function:
    """A kernel that ends sooner than another thread could wake."""
    return _compiled(function, nogil=False)


def copy_of(records: Array) -> Array:
    """Many times as fast as NumPy's own, which goes field by field."""
    return np.frombuffer(bytearray(records.view(np.uint8)), records.dtype)


def _compiled(function: Function, nogil: bool) -> Function:
    # Numba's cache looks at the kernel's own file alone. A name that changes with the helpers' files
    # keeps it from serving stale code.
    function.__qualname__ += "_" + _digest(Path(inspect.getfile(function)).parent)
    compiler = partial(numba.njit, nogil=nogil, _nrt=False, error_model="numpy", no_cfunc_wrapper=True)
    try:
        return cast(Function, compiler(cache=True)(function))
    except RuntimeError:  # Numba may write neither beside the package nor in the user's cache folder
        warnings.warn(_NO_CACHE, stacklevel=1)
        return cast(Function, compiler(cache=False)(function))


@cache
def _digest(package: Path) -> str:
    """Of a package's compiled files, and of the files that they import, whose constants are compiled in."""
    sources = [path.read_bytes() for path in sorted(package.glob("*.py"))]
    compiled = b"".join(text for text in sources if re.search(rb"@(helper|routine|kernel|brief_kernel)", text))
    modules = sorted({name.decode() for name in re.findall(rb"from stream_sim\.([\w.]+) import", compiled)})
    imported = [
        Path(__file__).parents[1].joinpath(*name.split(".")).with_suffix(".py").read_bytes() for name in modules
    ]
    settings = f"{__version__} {bool(numba.config.BOUNDSCHECK)}"  # bounds checks are not part of Numba's own key
    return hashlib.sha256(b"".join([compiled, *imported, settings.encode()])).hexdigest()[:10]


def on_compile(notify: Callable[[], None]) -> AbstractContextManager[Any]:
    """While it lasts, calls `notify` whenever something is compiled rather than loaded."""

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            notify()

        def on_end(self, _: Any) -> None:
            pass

    return event.install_listener("numba:compile", Listener())
