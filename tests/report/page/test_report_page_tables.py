"""Tables, their export, and names that look like markup or formulas."""

import re

from page_reading import TABS, column, exported, open_tab, pair_report, press, report_on, table
from playwright.sync_api import expect
from visualization.picture_cases import chip

from stream_sim.report.page import render_page

FORMULAS = ("=1+1", "+1", "-1", "@SUM(A1)", " =2")
MARKUP = ("</script><b>", "<!--<script>", "$x_$", "{{ 1 + 1 }}", 'a,"b"', "&amp;", "<img src=x>")


def many_layers(count):
    """Layer n takes n MAC cycles, but for a shuffle of their order."""
    report, numbers = pair_report(), [7 * index % count for index in range(count)]
    solution = report["solutions"][0]
    return report | {
        "layers": [report["layers"][0] | {"name": f"layer{number}"} for number in numbers],
        "solutions": [solution | {"layers": [solution["layers"][0] | {"mac_cycles": number} for number in numbers]}],
    }


def test_two_thousand_rows_sort_filter_page_and_export(show):
    page = show(many_layers(2000), "operators")
    layers = table(page, "layers")
    assert column(page, "layers") == [f"layer{7 * index}" for index in range(50)]
    press(layers, "MAC cycles")
    assert column(page, "layers", 2)[:2] == ["1,999", "1,998"]
    press(layers, "Next")
    expect(layers).to_contain_text("51–100 of 2,000")
    assert column(page, "layers")[0] == "layer1949"
    press(layers, "Previous")
    press(layers, "Layer")
    assert column(page, "layers")[9:11] == ["layer9", "layer10"]
    layers.get_by_role("button", name="Layer").click()
    layers.get_by_label("Filter rows").fill("LAYER19 conv")
    wanted = [*range(1999, 1899, -1), *range(199, 189, -1), 19]
    records = exported(page, "layers")
    assert [(row["Layer"], row["MAC cycles"]) for row in records] == [(f"layer{n}", str(n)) for n in wanted]
    assert records[0]["Read (KiB)"] == "0.25"  # a column of another view, unrounded
    layers.get_by_label("Filter rows").fill("nothing")
    expect(layers).to_contain_text("No row matches")


def test_names_stay_text_in_the_page_and_in_csv(show):
    names = MARKUP + FORMULAS
    page = show(report_on(chip(name="</title><b>"), names))
    assert page.title().startswith("chain on </title><b>")
    for tab in TABS:
        open_tab(page, tab)
        expect(page.locator("b, img")).to_have_count(0)
    open_tab(page, "Operators")
    assert column(page, "layers") == list(names)
    page.locator("tr.opens").first.click()
    expect(page.locator("tr.opened h3")).to_have_text("</script><b>")
    assert [row["Layer"] for row in exported(page, "layers")] == [*MARKUP, *(f"'{name}" for name in FORMULAS)]


def test_the_file_holds_its_data_as_data_and_allows_no_request():
    text = render_page(pair_report() | {"workload": "</script><!--<script>"})
    assert len(re.findall("</?script", text)) == 4
    assert "default-src 'none'" in text
    assert re.findall(r"https?://[^\s\"']+", text) == ["http://www.w3.org/2000/svg"]
