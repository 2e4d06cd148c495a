"""The demo's wall time, with an empty compile cache and then with a full one."""

import os
import subprocess
import sys
import tempfile
import time

seconds = []
with tempfile.TemporaryDirectory() as scratch:
    command = [sys.executable, "-m", "stream_sim.cli", "run", "resnet18", "--hardware", "quad_core"]
    command += ["--evaluations", "3000"]  # as in the Makefile
    for _ in range(2):
        start = time.perf_counter()
        environment = os.environ | {"NUMBA_CACHE_DIR": scratch}
        subprocess.run(command, cwd=scratch, env=environment, check=True, capture_output=True)
        seconds.append(time.perf_counter() - start)
first, again = seconds
print(f"First run {first:.1f} s, of which {first - again:.1f} s compile. Later runs {again:.1f} s.")
