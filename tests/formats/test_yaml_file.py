import random
import re

import pytest

from stream_sim.formats import yaml_file
from stream_sim.formats.examples import bundled
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.formats.mapping.reader import read_mapping
from stream_sim.formats.text_file import MAX_FILE_BYTES
from stream_sim.support.errors import InputError


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "a file.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return yaml_file.load(path, "f.yaml")

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(load, encoding, newline):
    root = load(f"a: 1{newline}b:{newline}  - 核{newline}".encode(encoding))
    assert root.data == {"a": "1", "b": ["核"]}
    assert root["b"][0].where == "f.yaml:3: b[0]"


def test_scalars_stay_as_typed(load):
    root = load("no: [1e3, 007, 1.10, yes, 2024-01-01, 'null', null]")
    assert root.data == {"no": ["1e3", "007", "1.10", "yes", "2024-01-01", "null", None]}


def test_pasted_text_and_json(load):
    assert load("---\na:\N{NO-BREAK SPACE}1\n---\n").data == {"a": "1"}
    assert load('{\n\t"a": "\\ud83d\\ude00"\n}').data == {"a": "\N{GRINNING FACE}"}


def test_own_keys_win_over_merged_ones_and_earlier_bases_over_later(load):
    root = load("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}")
    assert root["c"].data == {"x": "3", "y": "1", "z": "2"}
    assert root["c"]["z"].where == "f.yaml:2: c.z"


NESTED_ALIASES = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
REFUSED = {
    'f.yaml:3: "a" is given twice, first on line 1': "a: 1\nb: 2\na: 3",
    "f.yaml:2: YAML does not allow a tab": "a:\n\tb: 1",
    "f.yaml:2: this is not valid YAML in what begins on line 1": "a: [1, 2\nb: 3",
    "the file is empty": "# nothing\n",
    "`key: value`, not a list": "- a",
    "f.yaml:3: a second document": "a: 1\n---\nb: 2",
    "f.yaml:41: remove the control character U+0007": "# a comment\n" * 40 + "b: \a",
    "begins an alias": "a: *\n",
    "Put a glob in quotes": "a: *conv",
    'needs a finished "&a"': "a: &a [*a]",
    '"<<" takes keys': "<<: 3",
    "is not supported": "a: !include other.yaml",
    "a key must be a name": "a: {{b}}",
    "cannot have a comma": "a: {size: 1,024 B}",
    "space after the colon": "a: {rows:32}",
    "not valid YAML": 'a: "\\UFFFFFFFF"',
    "levels deep": "a: " + "[" * 200,
    "aliases are written out": NESTED_ALIASES,
    "larger than 4 MiB": "#" * (MAX_FILE_BYTES + 1),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refuses(load, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(REFUSED[message])


def test_a_dict_that_holds_itself_is_refused():
    data = {}
    data["a"] = data
    with pytest.raises(InputError, match="levels deep"):
        yaml_file.load(data, "hardware")


MAPPING = "stacks: [[a, b]]\nprefetch: 1\nlayers:\n  - {match: a, cores: [0], split: {K: 2}, preload: no}\n"
SLIPS = ["", "0", "-1", "1e99", "[]", "{}", "[[0]]", "{a: b}", "null", "x", "''", "*", "\t", "\n", ",", ":"]


@pytest.mark.parametrize(
    ("read", "text"),
    [(read_hardware, bundled("hardware")["mesh_4x4"].read_text("utf-8")), (read_mapping, MAPPING)],
    ids=["hardware", "mapping"],
)
def test_a_slip_gives_a_result_or_our_own_error(tmp_path, read, text):
    rng, path = random.Random(0), tmp_path / "f.yaml"
    text = re.sub(r"#.*", "", text)
    spans = [match.span() for pattern in (r"[\w.]+", r"\[.*?\]|\{.*?\}") for match in re.finditer(pattern, text)]
    for start, end in rng.choices(spans, k=120):
        path.write_text(text[:start] + rng.choice(SLIPS) + text[end:], "utf-8")
        try:
            read(path)
        except InputError as error:
            assert re.fullmatch(rf"{re.escape(str(path))}:\d+: .*[.?]", str(error))


def test_a_second_reading_is_of_the_file_as_it_is_now(load):
    load(b"a: [1]").data["a"].append("2")
    assert load(b"a: [1]").data == {"a": ["1"]}
    assert load(b"a: [3]").data == {"a": ["3"]}
