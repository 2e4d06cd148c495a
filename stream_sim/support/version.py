"""Our version, and those of the libraries that results depend on."""

import platform
from importlib.metadata import version

__version__ = "0.2.0"


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "numba", "onnx")}
    return {"stream-sim": __version__, **libraries, "python": platform.python_version()}
