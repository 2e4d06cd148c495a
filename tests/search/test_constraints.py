import pytest
from toys import chain, chip

import stream_sim

MODEL = chain(("a", 16, 3), ("relu", "Relu"), ("b[0]", 16, 1), ("soft", "Softmax"), ("c", 8, 1))


def rule(match, **keys):
    return {"layers": [{"match": match, **keys}]}


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        (rule("sofft", cores=[0]), r'layers\[0\].match: "sofft" matches no layer.*Did you mean "soft"'),
        (rule("z*", cores=[0]), r'"z\*" matches no layer'),
        (rule("relu", cores=[0]), r'folded into the layer "a"'),
        (rule("a", cores=[2]), r"cores: toy_chip has no core 2. Use ids from 0 to 1"),
        (rule("MaxPool", cores=[2]), r"has no core 2"),
        (rule("a", split={"OY": 4}), r'4 parts of "a" need 4 cores'),
        (rule("a", split={"B": 2}), r'"a" has B = 1, too few for 2 parts'),
        (rule("soft", tile={"OX": 4}), r"needs all of OX at once"),
        (rule("a", dataflow=1), r"has a dataflow 1"),
        ({"stacks": [["a", "soft"]]}, r"both before and after"),
        ({"stacks": [["a", "b[0]"], ["Conv"]]}, r'"a" is in two stacks'),
    ],
)
def test_a_rule_that_cannot_be_met_is_named(mapping, message):
    with pytest.raises(stream_sim.InputError, match=message):
        stream_sim.evaluate(MODEL, chip(2), mapping)


def test_a_core_must_be_able_to_run_the_layer():
    with pytest.raises(stream_sim.InputError, match='none of these cores can run "maxpool"'):
        stream_sim.evaluate("resnet18", "quad_core", rule("MaxPool", cores=[0]))


def test_the_first_rule_to_give_a_key_wins_and_a_shadowed_one_is_reported():
    layers = [
        {"match": "b[0]", "cores": [1]},
        {"match": "Conv", "cores": [0], "tile": {"OY": 8}},
        {"match": "MaxPool", "cores": [0]},
        {"match": "c", "cores": [1]},
        {"match": "*", "cores": [1], "tile": {"OY": 4}},
    ]
    scme = stream_sim.evaluate(MODEL, chip(2), {"layers": layers})
    assert scme.allocation == {"a": [0], "b[0]": [1], "soft": [1], "c": [0]}
    assert len(scme.schedule.tiles) == 2 + 2 + 4 + 2
    assert [note for note in scme.assumptions if "no effect" in note and "layers[3].cores" in note]


def test_fusion_may_not_contradict_the_mapping():
    with pytest.raises(stream_sim.InputError, match="contradicts"):
        stream_sim.evaluate(MODEL, chip(), {"stacks": "none"}, fusion="all")
    assert stream_sim.evaluate(MODEL, chip(), fusion="all").mapping.stacks == (("a", "b[0]", "soft", "c"),)


def test_the_mapping_sets_widths_per_layer_and_its_result_keeps_them():
    model = chain(("a", 16, 1), ("b", 16, 1))
    mapping = {"layers": [{"match": "a", "weight_bits": 2}, {"match": "b", "activation_bits": 16}]}
    scme = stream_sim.evaluate(model, chip(), mapping)
    assert (scme.offchip_read_bits, scme.offchip_write_bits) == (4096 * 8 + 256 * 2 + 256 * 8, 4096 * 16)
    assert stream_sim.evaluate(model, chip(), scme.mapping).schedule.as_dict() == scme.schedule.as_dict()


def test_strict_makes_the_host_an_error():
    with pytest.raises(stream_sim.InputError, match=r"no core can run soft \(Softmax\), and strict"):
        stream_sim.evaluate(MODEL, chip(core={"runs": ["conv"]}), strict=True)


def test_a_tile_along_a_loop_that_the_layers_lack_is_reported():
    scme = stream_sim.evaluate(MODEL, chip(), rule("soft", tile={"K": 8}))
    assert any("K has no effect" in note for note in scme.assumptions)
