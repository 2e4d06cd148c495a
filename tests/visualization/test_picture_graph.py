"""The graph's layout against its geometry, its page in Chromium, and its command."""

import random
import re
from itertools import combinations
from pathlib import Path

import pytest
from picture_cases import ODD_NAMES, chain, chip, front, odd, pair

import stream_sim
from stream_sim.cli import main
from stream_sim.formats.deployment import read_deployment
from stream_sim.support.errors import InputError
from stream_sim.utils import save_scme
from stream_sim.visualization import layered
from stream_sim.visualization.graph import visualize_graph
from stream_sim.visualization.layered import NODE_HEIGHT, NODE_WIDTH, lay_out


def traced(layout, node):
    """Follows a node's path from its bottom. Returns the arrows' tips, and the tops of the trunk's pieces."""
    reached, tips, trunk = {(layout.x[node], layout.y[node] + NODE_HEIGHT)}, [], []
    for x, y, curve, rest in re.findall(r"M(-?\d+) (\d+)([cv][-\d ]+)([vm])", layout.paths[node]):
        assert (int(x), int(y)) in reached
        across, down = [0, *map(int, curve[1:].split())][-2:]
        end = int(x) + across, int(y) + down
        (tips if rest == "m" else trunk).append(end)
        reached.add((end[0], end[1] + NODE_HEIGHT * (rest == "v")))
    return tips, trunk


@pytest.mark.parametrize("seed", range(30))
def test_edges_reach_their_readers_and_nothing_overlaps(seed):
    rng = random.Random(seed)
    count = rng.randint(1, 50)
    readers = [rng.sample(range(n + 1, count), min(rng.choice([0, 1, 1, 2, 9]), count - n - 1)) for n in range(count)]
    layout = lay_out(readers)
    tops = list(zip(layout.x, layout.y, strict=True))
    assert all(abs(a[0] - b[0]) > NODE_WIDTH or abs(a[1] - b[1]) > NODE_HEIGHT for a, b in combinations(tops, 2))
    trunks = []
    for node, own in enumerate(readers):
        tips, trunk = traced(layout, node)
        assert sorted(tips) == sorted(tops[reader] for reader in own)
        assert not any(y == top and abs(x - middle) <= NODE_WIDTH / 2 for x, y in trunk for middle, top in tops)
        trunks += trunk
    assert len(set(trunks)) == len(trunks)


def test_the_longest_edges_are_left_out_and_counted(monkeypatch):
    monkeypatch.setattr(layered, "MOST_BENDS", 10)
    layout = lay_out([[1, 2, 99], *([n + 1] for n in range(1, 99)), []])
    assert layout.hidden_edges == 1
    assert [y for _, y in traced(layout, 0)[0]] == layout.y[1:3]


def node(page, name):
    return page.locator(".node").filter(has=page.locator("title", has_text=re.compile(f"^{re.escape(name)}$")))


def test_views_search_and_camera(open_page):
    page = open_page(lambda path: visualize_graph("resnet18", path))
    assert "31 layers, with 1,814,073,344 MACs" in page.inner_text("#details")
    assert page.is_hidden("#colorings")
    assert node(page, "conv1").locator("text").all_text_contents()[:2] == ["Conv + Relu", "1×64×112×112"]

    def moved(action):
        before = node(page, "conv1").bounding_box()
        action()
        page.evaluate("new Promise(requestAnimationFrame)")
        after = node(page, "conv1").bounding_box()
        return round(after["y"] - before["y"]), round(after["width"] / before["width"], 1)

    page.mouse.move(100, 500)
    assert moved(lambda: (page.mouse.down(), page.mouse.move(100, 440, steps=2), page.mouse.up())) == (-60, 1)
    assert moved(lambda: page.keyboard.press("ArrowDown")) == (-80, 1)
    assert moved(lambda: page.click("#zoom-in"))[1] == 1.4
    assert moved(lambda: page.click("#zoom-out"))[1] == 0.7
    assert node(page, "fc").count() == 0  # only what is near is drawn
    page.click("#map", position={"x": 20, "y": 800})
    node(page, "fc").click()
    assert "512,000" in page.inner_text("#details")
    page.click("#fit")
    assert page.locator(".node").count() == 31 + 2

    page.fill("#search", "DOWNSAMPLE")
    page.press("#search", "Enter")
    assert (page.inner_text("#found"), page.inner_text("#details h2")) == ("2 of 3", "layer3.0.downsample")
    page.fill("#search", "layer2.0.add")
    page.click("text=Before folding")
    assert page.locator(".chosen .op").text_content() == "Add"
    page.click("#details li:has-text('Relu') >> nth=-1 >> button")
    assert "Relu: folded into a layer" in page.inner_text("#details")


def test_a_result_is_coloured_by_core_and_by_stack(open_page):
    layers = [{"match": "a", "cores": [0, 2], "split": {"OY": 2}}, {"match": "[bc]", "cores": [2], "split": "none"}]
    scme = stream_sim.evaluate(chain("abc"), chip(), {"stacks": [["b", "c"]], "layers": layers})
    page = open_page(lambda path: visualize_graph(scme, path))

    def looks():
        fills = "bands => bands.map(band => band.getAttribute('fill'))"
        bands = [node(page, name).locator(".band").evaluate_all(fills) for name in "abc"]
        return [node(page, name).locator(".tag").text_content() for name in "abc"], *bands

    tags, a, b, c = looks()
    assert tags == ["cores 0 and 2", "core 2", "core 2"]
    assert a[:1] != a[1:] == b == c
    assert page.locator("#legend > ul li").all_text_contents() == ["Core 0 (matrix)", "Core 2 (matrix)"]
    page.click("text=By stack")
    page.click("text=Before folding")
    tags, a, b, c = looks()
    assert tags == ["stack 0", "stack 1", "stack 1"]
    assert a != b == c


def test_the_search_finds_folded_and_free_nodes(open_page):
    workload = read_deployment("resnet18")
    layers = {layer.name: layer.origin for layer in workload.layers}
    page = open_page(lambda path: visualize_graph(workload, path))
    page.fill("#search", layers["layer4.1.conv1"][-1])  # its Relu
    assert page.inner_text("#details h2") == "layer4.1.conv1"
    assert page.inner_text("#views [aria-pressed=true]") == "After folding"
    page.fill("#search", "flatten")
    assert "Flatten" in page.inner_text("#details p")


def test_the_panel_has_the_stack_in_both_views(open_page):
    scme = stream_sim.evaluate(chain("abc"), chip(), {"stacks": [["b", "c"]]})
    page = open_page(lambda path: visualize_graph(scme, path))
    for view in ("Before folding", "After folding"):
        page.click(f"text={view}")
        for name, title, members in (("a", "Stack 0: one layer", ["a"]), ("c", "Stack 1: 2 layers, fused", ["b", "c"])):
            node(page, name).click()
            assert page.locator("#details h3").last.text_content() == title
            assert page.locator("#details ul").last.locator("button").all_text_contents() == members


def test_odd_names_stay_text(open_page):
    page = open_page(lambda path: visualize_graph(odd(), path))
    assert page.title() == page.inner_text("h1") == "chain on </title>$y^$"
    assert page.locator(".layer .name").all_text_contents() == list(ODD_NAMES)
    for name in ODD_NAMES:
        page.fill("#search", name)
        assert page.inner_text("#details h2") == name
    assert page.locator("b, br").count() == 0


def test_the_page_runs_in_a_notebook_s_frame(open_page):
    page = open_page(lambda path: path.write_text(visualize_graph(odd())._repr_html_(), encoding="utf-16"))
    assert page.frame_locator("iframe").locator(".layer .name >> nth=0").text_content() == ODD_NAMES[0]


def test_a_frame_that_gets_its_size_late_shows_the_same(open_page):
    frame = visualize_graph(odd())._repr_html_()
    page = open_page(lambda path: path.write_text(f"{frame}<div hidden>{frame}</div>", encoding="utf-16"))
    early, late = (page.locator("iframe").nth(n).content_frame for n in (0, 1))
    late.locator("#views [aria-pressed=true]").wait_for(state="attached")  # its script has run
    page.locator("div").evaluate("(div) => (div.hidden = false)")
    for each in (early, late):
        each.locator(".layer .name >> nth=0").wait_for()
    assert late.locator("#scene").get_attribute("transform") == early.locator("#scene").get_attribute("transform")


def test_the_command_takes_workloads_and_results(tmp_path, monkeypatch, capsys):
    def cli(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(["visualize", *arguments])
        return ended.value.code, "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    save_scme([pair(), odd()], "run/hall_of_fame.pickle")
    assert cli("run")[1].startswith("Wrote outputs/chain-line-graph.html\n")
    assert "Latency 324 cycles" in Path("outputs/chain-line-graph.html").read_text(encoding="utf-8")
    assert cli("run/hall_of_fame.pickle", "--solution", "1", "--out", "o")[0] == 0
    assert [path.name for path in Path("o").iterdir()] == ["chain-_title_y_-graph.html"]
    assert "Assumptions" in cli("fsrcnn", "--batch", "2", "--weight-bits", "3", "--out", "f.html")[1]
    assert all(text in Path("f.html").read_text(encoding="utf-8") for text in ("16,580,505,600 MACs", "3 bit"))
    for arguments, cure in (
        (["run", "--dim", "n=1"], "--dim does not apply"),
        (["run", "--solution", "2"], "no solution 2"),
        (["run", "fsrcnn"], "drawn alone"),
        (["run", "--out", "g.png"], "must end in .html"),
        (["fsrcnn", "--solution", "0"], "applies to a result"),
        (["lost.pickle"], "cannot be read"),
        (["o"], "holds no hall_of_fame.pickle"),
    ):
        status, message = cli(*arguments)
        assert (status, cure in message) == (2, True), message


def test_the_function_refuses_what_it_cannot_use():
    for source, options, cure in (
        (front(), {}, r"hall_of_fame\[0\]"),
        ("best.pickle", {}, "load_scme"),
        (pair(), {"batch": 2}, '"batch" cannot be set'),
        ("fsrcnn", {"dim": {}}, 'takes no "dim"'),
    ):
        with pytest.raises(InputError, match=cure):
            visualize_graph(source, **options)
