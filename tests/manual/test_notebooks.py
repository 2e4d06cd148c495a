"""The notebooks run in an empty folder, and show their pictures. Their own assertions hold their prose to account."""

import nbformat
import pytest
from manual_pages import ROOT
from nbclient import NotebookClient

NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


def code_cells(path):
    return [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_kept_without_outputs(path):
    assert [cell.source for cell in code_cells(path) if cell.outputs or cell.execution_count] == []


@pytest.mark.slow
def test_the_notebooks_run(tmp_path, monkeypatch):
    """They share a kernel, since each new one takes seconds to load the simulator, but no names."""
    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    folder = tmp_path / "empty"
    folder.mkdir()
    cells = [cell for path in NOTEBOOKS for cell in (nbformat.v4.new_code_cell("%reset -f"), *code_cells(path))]
    for number, cell in enumerate(cells):
        cell.id = str(number)
    NotebookClient(nbformat.v4.new_notebook(cells=cells), timeout=600).execute(cwd=str(folder))

    drawing = [cell for cell in cells if cell.source.splitlines()[-1].startswith(("plot_", "plt.show"))]
    assert len(drawing) >= len(NOTEBOOKS) > 0
    for cell in drawing:
        assert sum("image/png" in output.get("data", {}) for output in cell.outputs) == 1, cell.source
