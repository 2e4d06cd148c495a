"""Runs a peer from PyPI in a virtual environment of its own, and takes its example files from its wheel."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent


def from_wheel(requirement: str, path: str) -> Path:
    """A file of a peer, which is not ours to bundle."""
    home = HERE / ".peers" / f"files-of-{requirement.replace('==', '-')}"
    if not (home / path).exists():
        options = ["-qq", "--no-deps", "--no-compile", "--ignore-requires-python", "--upgrade", "--target", home]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, requirement], check=True)
    return home / path


def from_shared(path: str) -> Path:
    """Reference material that no wheel has. Without it the benchmark ends here, and the next one may run."""
    found = HERE.parents[1] / "shared" / path
    if not found.exists():
        print(f"{Path(sys.argv[0]).name} is skipped: it needs ../shared/{path}.")
        sys.exit()
    return found


def run_peer(name: str, requirements: list[str], script: str, *arguments: str, base: str = sys.executable) -> Any:
    """Runs one of our scripts with the peer's Python. Returns the JSON on the last line that it prints."""
    home = HERE / ".peers" / name
    python = home / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    if not (home / ".installed").exists():
        subprocess.run([base, "-m", "venv", "--clear", home], check=True)
        subprocess.run([python, "-m", "pip", "install", "-qq", *requirements], check=True)
        (home / ".installed").touch()
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "outputs").mkdir()
        done = subprocess.run([python, HERE / script, *arguments], cwd=scratch, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{name} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])
