"""`compare` names all that two runs differ in besides their chips."""

import pytest
from toys import chain, chip

import stream_sim

MODEL = chain(("a", 16, 3), ("b", 8, 1), ("c", 8, 1))


def search(hardware=None, mapping=None, **options):
    return stream_sim.explore(MODEL, hardware or chip(2), mapping, **{"evaluations": 2, "jobs": 1} | options)


def said(a, b):
    return [note for note in stream_sim.compare(a, b)["notes"] if "unequal work" not in note]


def rule(match, **keys):
    return {"layers": [{"match": match} | keys]}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"weight_bits": 4}, "weight widths: 8 bit in A, and 4 bit in B"),
        ({"activation_bits": 16}, "activation widths: 8 bit in A, and 16 bit in B"),
        ({"objectives": ["energy", "latency"]}, "latency then energy in A, and energy then latency in B"),
        ({"batch": 2}, "batch: 1 in A, and 2 in B"),
        ({"input_shapes": {"x": (1, 16, 8, 32)}}, '"x" is 1x16x16x16 in A, and 1x16x8x32 in B'),
        ({"max_latency": "1 ms"}, "limits: none in A, and latency at most 1,000,000 cycles in B"),
        ({"preload": True}, "preload: off in A, and on in B"),
        ({"fusion": "none"}, "fusion: searched in A, and none in B"),
        ({"seed": 7}, "seed: 0 in A, and 7 in B"),
        ({"evaluations": 9}, "effort: 2 plan(s) in A, and 9 in B"),
        ({"mapping": {"prefetch": 0}}, "prefetch depth: searched in A, and 0 in B"),
        ({"mapping": rule("b", cores=[1])}, 'mapping pins, for 1 layer(s) such as "b"'),
    ],
)
def test_one_changed_option_gives_one_note(options, words):
    (note,) = said(search(), search(**options))
    assert words in note


@pytest.mark.parametrize(
    ("a", "b", "words"),
    [
        (rule("a", weight_bits=4), rule("b", weight_bits=4), "the widths, for 2 layer(s)"),
        (rule("a", preload=True), rule("b", preload=True), "preloading, for 2 layer(s)"),
        ({"stacks": [["a", "b"]]}, {"stacks": [["b", "c"]]}, "stacks, for 3 layer(s)"),
    ],
)
def test_the_same_settings_on_other_layers_are_noted(a, b, words):
    (note,) = said(search(mapping=a), search(mapping=b))
    assert words in note


def test_runs_that_differ_only_in_their_chips_get_no_note():
    options = {"preload": True, "fusion": "all", "weight_bits": 4}
    assert said(search(**options), search(chip(3, clock="2 GHz"), **options)) == []
