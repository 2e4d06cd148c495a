import pytest
from sweep_cases import small_sweep

import stream_sim


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The small sweep, run locally and undisturbed: its file and its folder."""
    folder = tmp_path_factory.mktemp("sweep")
    stream_sim.sweep(small_sweep(folder), folder / "out", jobs=2)
    return folder / "sweep.yaml", folder / "out"
