from itertools import combinations

import pytest
from page_reading import open_tab, rows
from studies.quantize.fixed_cases import cnn

import stream_sim


@pytest.mark.parametrize("options", [{"mode": 0}, {"mode": 3, "min_snr": 33}])
def test_the_fixed_point_tab(show, tmp_path, options):
    result = stream_sim.quantize(cnn(), "mixed_width", evaluations=1, out=tmp_path / "out", plots=False, **options)
    page = show(stream_sim.analyze(tmp_path / "out"), "fixed-point")
    assert [row[1] for row in rows(page, "float-nodes")] == [node.op_type for node in cnn().graph.node]
    assert [row[0] for row in rows(page, "fixed-layers")] == ["conv1", "conv2", "conv3", "add", "pool", "fc"]
    assert page.locator("svg.plot").count() == (3 if options["mode"] else 0)
    for chart in page.locator("section:has-text('SNR against cost') svg.plot").all():
        boxes = chart.locator("text").evaluate_all("texts => texts.map(text => text.getBoundingClientRect().toJSON())")
        for a, b in combinations(boxes, 2):
            assert (
                a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]
            )
    assert page.locator("section:has-text('SNR against cost') svg.plot").count() == (2 if options["mode"] else 0)
    open_tab(page, "Operators")
    assert not options["mode"] or rows(page, "layers")[0][2] == f"{result['layers'][0]['snr_db']:.1f}"
