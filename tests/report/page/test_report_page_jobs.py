"""What a reader comes to the page for, on five kinds of run: a solution to take away, a split, a row, a CSV."""

import csv
import json
import math
import shlex
import shutil
from pathlib import Path

import pytest
from five_runs import run_named
from page_reading import column, exported, open_tab, press, rows, table
from playwright.sync_api import expect
from visualization.picture_cases import chain, chip

import stream_sim
from stream_sim.cli import main
from stream_sim.formats.mapping.writer import mapping_text
from stream_sim.model.loops import LOOPS
from stream_sim.report.analysis import analyze
from stream_sim.report.stored import read_report

OLD = Path(__file__).parents[2] / "promises" / "format_1"
AXES = {
    "latency": ("Latency", "latency"),
    "energy": ("Energy", "energy"),
    "memory": ("Peak memory", "peak_memory_bits"),
    "throughput": ("Throughput", "throughput"),
    "power": ("Mean power", "power_mw"),
}
PLACES = """points => Object.fromEntries(
    points.map(point => [parseInt(point.ariaLabel.split(" ")[1]), [point.cx.baseVal.value, point.cy.baseVal.value]]))"""


def downloaded(page, place, button):
    with page.expect_download() as download:
        press(place, button)
    return download.value.path()


def assert_drawn_at(page, across, up):
    """Each axis is linear, and rises to the right or to the top."""
    places = page.locator(".point").evaluate_all(PLACES)
    for side, (figures, sign) in enumerate([(across, 1), (up, -1)]):
        pixels = [sign * places[str(index)][side] for index in range(len(figures))]
        shares = [[(x - min(own)) / (max(own) - min(own) or 1) for x in own] for own in (pixels, figures)]
        assert shares[0] == pytest.approx(shares[1], abs=1e-3)


def test_the_front_has_the_runs_axes_and_gives_any_solution(show, run, tmp_path):
    page, front = show(run.report, result="."), run.front
    across, up = (AXES[name] for name in front[0].search.objectives[:2])
    label = page.locator("svg:has(.point)").get_attribute("aria-label")
    assert label.startswith(up[0]) and f" against {across[0]}" in label
    assert_drawn_at(page, *([getattr(scme, figure) for scme in front] for _, figure in (across, up)))

    card, detailed = page.get_by_role("region", name="Take it away"), [x["index"] for x in run.report["solutions"]]
    index = max(range(len(front)), key=lambda index: (index not in detailed, index))
    page.locator(f".point:is([aria-label='Solution {index}'], [aria-label^='Solution {index}:'])").press("Enter")
    expect(card.locator(".command")).to_have_text(
        f"stream-sim export {tmp_path} --solution {index} --out {tmp_path}/solution-{index}"
    )
    expect(card.locator(".caution")).to_have_count(int(index not in detailed))
    file = shutil.copy(downloaded(page, card, "Download its mapping"), tmp_path / "mapping.yaml")
    again = stream_sim.evaluate(front[0].workload, front[0].accelerator, file)
    assert (again.latency, again.energy) == (front[index].latency, pytest.approx(front[index].energy))

    press(page, "Table")
    index = min(1, len(front) - 1)
    table(page, "front").locator("tbody tr").nth(index).click()
    expect(page.locator("[aria-current] td").first).to_contain_text(str(index))
    text = downloaded(page, card, "Download its mapping").read_text("utf-8")
    assert text.partition("\n")[2] == mapping_text(front[index].mapping)


def test_the_axes_may_be_a_product_and_a_users_function(show):
    def shortfall(result):
        return -result.latency

    front = stream_sim.explore(chain("ab"), chip(), objectives=["edp", shortfall], evaluations=30, baseline={})
    page = show(analyze(front))
    assert len(front) > 1
    assert_drawn_at(page, [x.latency * x.energy for x in front], [-x.latency for x in front])
    page.get_by_label("Up", exact=True).select_option("Peak memory")
    assert_drawn_at(page, [x.latency * x.energy for x in front], [x.peak_memory_bits for x in front])
    press(page, "Table")
    record = exported(page, "front")[0]
    assert float(record["shortfall"]) == -front[0].latency
    assert float(record["Energy × latency (fJ·s)"]) == pytest.approx(front[0].latency * front[0].energy * 1e-6)  # 1 GHz


def test_a_split_layer_shows_what_each_core_runs(show, run):
    fastest = min(range(len(run.front)), key=lambda index: run.front[index].latency)
    scme, page = run.front[fastest], show(run.report, f"operators?solution={fastest}")
    layers = scme.workload.layers[:50]
    index = max(range(len(layers)), key=lambda index: len(scme.allocation[layers[index].name]))
    cores, tiles = scme.allocation[layers[index].name], scme.schedule.tiles
    page.locator("tr.opens").nth(index).click()
    expect(page.locator("tr.opened")).to_contain_text("It is split along")
    lines = page.locator(".partitions tbody tr").evaluate_all("x => x.map(x => [...x.cells].map(x => x.textContent))")
    assert [int(line[0].split()[1]) for line in lines] == list(cores)
    for core, (_, part, tile, *_) in zip(cores, lines, strict=True):
        boxes = tiles["ranges"][(tiles["layer"] == index) & (tiles["core"] == core)]
        for loop, span in map(str.split, part.split(", ")):
            own = boxes[:, LOOPS.index(loop)]
            assert span == f"{own.min()}–{own.max() - 1}"
        first = min(boxes.tolist(), key=lambda box: sum(start for start, _ in box))
        assert math.prod(int(loop.split()[1]) for loop in tile.split(", ")) == math.prod(b - a for a, b in first)
    assert page.locator(".nest").count() >= len({tuple(line[2:]) for line in lines})


def test_each_core_has_its_own_utilisation(show):
    rule = {"match": "a", "cores": [0, 1], "split": {"K": [3, 1]}, "tile": "whole"}
    page = show(analyze([stream_sim.evaluate(chain("a"), chip(), {"layers": [rule]})]), "operators")
    page.locator("tr.opens").click()  # 4 × 4 PEs, with K on one side and all four of C on the other
    expect(page.locator(".partitions td:last-child")).to_have_text(["75.0%", "25.0%"])
    expect(page.locator(".nest strong")).to_have_text(["Core 0", "Core 1"])


def test_the_filter_matches_what_is_in_view_and_the_csv_says_what_it_is_of(show, run):
    index = run.report["solutions"][-1]["index"]
    page = show(run.report, f"operators?solution={index}")
    box, everything = table(page, "layers").get_by_label("Filter rows"), rows(page, "layers")
    number = max((row[2] for row in everything), key=len)
    wanted = [row for row in everything if any(number in cell for cell in row)]
    for typed in (number, number.replace(",", "")):
        box.fill(typed)
        assert rows(page, "layers")[: len(wanted)] == wanted
    box.fill("×")  # only shapes have it
    assert rows(page, "layers") == []
    press(page, "Tensors")
    assert column(page, "layers") == [row[0] for row in everything]

    with downloaded(page, table(page, "layers"), "Export CSV").open(encoding="utf-8-sig", newline="") as file:
        titles, *records = csv.reader(file)
    assert len(set(titles)) == len(titles) and titles[-3:] == ["Model", "Hardware", "Solution"]
    assert {tuple(x[-3:]) for x in records} == {(run.front[0].workload.name, run.front[0].accelerator.name, str(index))}


def test_settings_survive_a_change_of_tab_back_and_a_reload(show, run):
    page, index = show(run.report), run.report["solutions"][-1]["index"]
    open_tab(page, "Operators")
    if index:
        page.locator("#picker select").select_option(str(index))
    press(page, "Traffic")
    press(table(page, "layers"), "Energy " + table(page, "layers").locator("th .unit").last.text_content())
    page.get_by_label("Filter rows").fill(word := run.report["layers"][1]["op"])
    before = rows(page, "layers")
    energies = [float(row[-1].replace(",", "").lstrip("<")) for row in before]
    assert before and energies == sorted(energies, reverse=True)

    def check():
        expect(page.get_by_label("Filter rows")).to_have_value(word)
        assert rows(page, "layers") == before
        assert not index or page.locator("#picker select").input_value() == str(index)

    open_tab(page, "What would help")
    page.go_back()
    check()
    page.go_back()  # to before anything was set
    expect(page.get_by_role("region", name="Take it away")).to_contain_text(f"Solution {index}")
    open_tab(page, "Operators")
    check()
    page.reload()
    check()


def test_an_address_brings_its_settings_and_nonsense_in_it_is_passed_over(show):
    page = show(run_named("resnet18").report, "operators?solution=99&layers.page=x&layers.sort=-Nothing&columns=No")
    expect(page.locator("#picker select")).to_have_value("0")
    assert column(page, "layers")[0] == "conv1"
    page.goto(page.url.partition("?")[0] + "?layers.filter=Gemm")
    expect(table(page, "layers").locator("tbody td:first-child")).to_have_text(["fc"])


def test_the_commands_of_a_quick_analysis_work_and_its_options_fill_the_fields(page, tmp_path, monkeypatch):
    def run_shown(*further):
        monkeypatch.setattr("sys.argv", [*shlex.split(page.locator(".command").text_content()), *further])
        with pytest.raises(SystemExit) as end:
            main()
        assert not end.value.code

    monkeypatch.chdir(tmp_path)
    stream_sim.analyze(chain("ab"), chip(), out="first", evaluations=5, target_fps=1234.5, groups=["b", "a"])
    folder = Path("first").rename(tmp_path / "it's $moved")
    page.goto(f"{(folder / 'report.html').as_uri()}#analysis")
    expect(page.get_by_label("Target")).to_have_value("1234.5")
    expect(page.get_by_label("Keywords")).to_have_value("b, a")
    assert column(page, "groups") == ["b", "a", "(the rest)"]
    open_tab(page, "What would help")
    run_shown("--evaluations", "1", "--jobs", "1")
    page.reload()
    expect(table(page, "what-would-help")).to_be_visible()

    stream_sim.analyze(folder / "report.json", out="elsewhere")
    assert tmp_path.name not in Path("elsewhere/report.html").read_text("utf-8")
    page.goto(f"{(tmp_path / 'elsewhere/report.html').as_uri()}#analysis")
    Path("FILE").write_text("layer,time_us\na,1\n", encoding="utf-8")
    run_shown()
    page.reload()
    assert column(page, "measured") == ["a"]
    open_tab(page, "Overview")
    run_shown("--no-plots")
    assert json.loads(Path("elsewhere/solution-0/report.json").read_bytes())["workload"] == "chain"


def test_a_quick_analysis_keeps_the_front_of_a_run(tmp_path):
    folder = shutil.copytree(OLD / "search", tmp_path / "run")
    stream_sim.analyze(chain("ab"), chip(), out=folder, evaluations=1)
    assert (folder / "hall_of_fame.pickle").read_bytes() == (OLD / "search/hall_of_fame.pickle").read_bytes()
    stream_sim.analyze(folder / "report.json", out=folder)  # whose commands must not name that other front
    assert '"result":null' in (folder / "report.html").read_text("utf-8")


def test_a_report_of_the_first_release_opens_without_mappings_and_splits(show):
    page = show(read_report(OLD / "search/report.json"))
    card = page.get_by_role("region", name="Take it away")
    expect(card).to_contain_text("stream-sim export RESULT --solution 0")
    expect(card.get_by_role("button")).to_have_count(0)
    open_tab(page, "Operators")
    page.locator("tr.opens").first.click()
    expect(page.locator(".nest")).to_contain_text("utilisation")
