import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference_cases import CASES

from stream_sim.formats.mapping.reader import read_mapping
from stream_sim.formats.mapping.writer import mapping_text
from stream_sim.model.loops import LOOPS, OY, K
from stream_sim.model.rules import Mapping, Rule
from stream_sim.support.errors import InputError

TEXT = """\
# Found by a search.
stacks:
  - [conv1, "1e3"]
prefetch: 0
layers:
  - {match: conv1, cores: [3, 0, 1, 2], split: {OY: [3, 1], K: 2}, tile: whole, dataflow: 0, preload: false}
  - {match: "*", split: none, tile: {OY: 1}, stationary: weights, scan: stripes, first_stripe: 2, \
minimize: edp, dataflow: best, preload: auto, weight_bits: 4, activation_bits: 16}
  - {match: Gemm, order: [K, OY]}
"""


def test_reads_and_writes_every_key(tmp_path):
    path = tmp_path / "map.yaml"
    path.write_text(TEXT, encoding="utf-8")
    rules = (
        Rule(
            "conv1",
            (3, 0, 1, 2),
            ((OY, 2), (K, 2)),
            (3, 1),
            (),
            dataflow=0,
            preload=False,
            where=f"{path}:6: layers[0]",
        ),
        Rule(
            "*",
            None,
            (),
            None,
            ((OY, 1),),
            stationary="weights",
            scan="stripes",
            first_stripe=2,
            minimize="edp",
            dataflow="best",
            preload="auto",
            weight_bits=4,
            activation_bits=16,
            where=f"{path}:7: layers[1]",
        ),
        Rule("Gemm", order=(K, OY), where=f"{path}:8: layers[2]"),
    )
    mapping = read_mapping(path)
    assert mapping == Mapping((("conv1", "1e3"),), rules, 0, f"{path}:2: stacks")
    assert mapping_text(mapping, "Found by a search.") == TEXT


def test_other_sources(tmp_path):
    mapping = Mapping("all")
    assert read_mapping(mapping) is mapping
    assert read_mapping(None) == read_mapping({}) == Mapping()
    assert read_mapping({"layers": [{"match": 7, "cores": range(2)}]}).rules == (
        Rule("7", (0, 1), where="mapping: layers[0]"),
    )
    with pytest.raises(InputError, match=r"gone\.yaml: no such file"):
        read_mapping(tmp_path / "gone.yaml")


def rule(**keys):
    return {"layers": [{"match": "a", **keys}]}


REFUSED = {
    'layers[0].core: unknown key. Did you mean "cores"?': rule(core=[0]),
    'layers[0]: "match" is missing': {"layers": [{"cores": [0]}]},
    "layers: expected a list": {"layers": {"match": "a"}},
    "cores: has 0 entries": rule(cores=[]),
    'cores[1]: "0" is listed twice': rule(cores=[0, 0]),
    "cores[0]: expected a whole number from 0": rule(cores=[-1]),
    "split.OY: expected a whole number from 1": rule(split={"OY": 0}),
    'split: expected "none" or parts per loop': rule(split="whole"),
    "split: has no value": rule(split=None),
    "tile.y: expected one of B, G, K": rule(tile={"y": 1}),
    'not "1.000"': rule(tile={"OY": "1.000"}),
    'preload: expected "true" or "false"': rule(preload="maybe"),
    'or "unlimited", not "-1"': {"prefetch": -1},
    "stacks[0]: expected a list of layers for each stack": {"stacks": ["a", "b"]},
    'stacks[1][0]: "a" is listed twice': {"stacks": [["a", "b"], ["a"]]},
}


@pytest.mark.parametrize("message", REFUSED)
def test_refuses(message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_mapping(REFUSED[message])


AWKWARD = [
    "1e3",
    "no",
    "null",
    "~",
    "*",
    "a: b",
    "a #b",
    "'",
    '"',
    "\\n",
    "a\nb",
    " a ",
    "<<",
    "a,b",
    "层\xa0",
]
names = st.sampled_from(AWKWARD) | st.text(min_size=1) | st.text("aZ_/.-:0", min_size=1)
sizes = st.dictionaries(st.integers(0, len(LOOPS) - 1), st.integers(1, 10**6)).map(lambda d: tuple(d.items()))
rules = st.builds(
    Rule,
    match=names,
    cores=st.none() | st.lists(st.integers(0, 99), min_size=1, unique=True).map(tuple),
    split=st.none() | sizes,
    tile=st.none() | sizes,
    stationary=st.sampled_from([None, "weights", "inputs"]),
    minimize=st.sampled_from([None, "latency", "energy", "edp"]),
    dataflow=st.sampled_from([None, "best", 0, 3]),
    preload=st.none() | st.booleans(),
)
stacks = st.lists(names, unique=True).map(lambda n: tuple(tuple(n[i : i + 3]) for i in range(0, len(n), 3)))
mappings = st.builds(
    Mapping,
    stacks=st.sampled_from(["auto", "none", "all"]) | stacks,
    rules=st.lists(rules, max_size=4).map(tuple),
    prefetch=st.sampled_from([None, "unlimited", 0, 2]),
)


@given(mappings, st.text())
@pytest.mark.slow
def test_what_is_written_reads_back(tmp_path, mapping, header):
    path = tmp_path / "map.yaml"
    path.write_text(mapping_text(mapping, header), "utf-8")
    read = read_mapping(path)
    assert (read.stacks, read.prefetch) == (mapping.stacks, mapping.prefetch)
    assert tuple(replace(rule, where="mapping") for rule in read.rules) == mapping.rules


def test_reference_cases():
    assert read_mapping(CASES["halo"].mapping).rules[0].split == ((OY, 2),)
    assert read_mapping(CASES["pipeline"].mapping).stacks == (("a", "b"),)
