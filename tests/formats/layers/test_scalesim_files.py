import csv
import math
import re

import pytest
from scalesim_files import HEADER, TOPOLOGY

from stream_sim.formats.workload import read_workload
from stream_sim.support.errors import InputError

MACS = [8 * 6 * 3 * 4 * 6, 7 * 7 * 9 * 5 * 2]
UNTIDY = {
    "as it is": TOPOLOGY,
    "Windows": TOPOLOGY.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 with tabs": TOPOLOGY.replace(",", "\t").encode("utf-16"),
    "semicolons": "sep=;\n" + TOPOLOGY.replace(",", ";"),
    "no last comma": TOPOLOGY.replace(",\n", "\n"),
    "no-break spaces": TOPOLOGY.replace(" ", "\N{NO-BREAK SPACE}").encode("cp1252"),
    "titles and gaps": "A network\n\n" + TOPOLOGY.replace("\nsecond", "\n,,,\nStage 2,\n# old, 1, 2\nsecond"),
    "remarks": TOPOLOGY.replace("2,\n", "2,#wide\n").replace("Strides,", "Strides,,Pixels").replace("1,\n", "1,,49\n"),
}


@pytest.mark.parametrize("form", UNTIDY)
def test_convolutions_round_up_and_dp_is_depthwise(file, form):
    workload = read_workload(file("f.csv", UNTIDY[form]))
    assert [layer.macs for layer in workload.layers] == MACS
    assert [layer.output.shape for layer in workload.layers] == [(1, 6, 8, 6), (1, 10, 7, 7)]
    assert not workload.graph.edges


ROWS = "a, 21, 31, 3, 5, 4, 8, 2,\nb, 9, 7, 3, 1, 4, 6, 1,\n"


@pytest.mark.parametrize(
    "header",
    [
        "Layer, IFMAP Width, IFMAP Width, Filter Height, Filter Width, Channels, Num Filter, Strides,",
        "name, H, W, R, S, C, K, U,",
        "A network\nSchicht, Höhe, Breite, FH, FB, Kanäle, Filter, Schritt",
        "# anything",
        "",
    ],
)
@pytest.mark.parametrize("separator", ",;")
def test_other_headers_go_by_position(file, header, separator):
    workload = read_workload(file("f.csv", f"{header}\n{ROWS}".replace(",", separator)))
    assert [x.output.shape for x in workload.layers] == [(1, 8, 10, 14), (1, 6, 7, 7)]
    assert "columns go by position" in " ".join(workload.assumptions)


def test_matrix_products_by_position(file):
    (layer,) = read_workload(file("f.csv", "Layer, rows, columns, depth,\na, 2, 3, 5, 2:4,\n")).layers
    assert (layer.output.shape, layer.macs) == ((2, 3), 30)


@pytest.mark.parametrize("titles", ["Stride height, Stride width", "Strides, Strides", "Strides", "U, V", "SH, SW"])
def test_two_strides(file, titles):
    text = HEADER.replace("Strides", titles) + "a, 21, 31, 3, 3, 4, 8, 2, 4,\nb, 9, 9, 3, 3, 1, 1, 3,\n"
    assert [x.output.shape for x in read_workload(file("f.csv", text)).layers] == [(1, 8, 10, 8), (1, 1, 3, 3)]


def test_matrix_products_go_by_their_titles(file):
    workload = read_workload(file("f.csv", "Layer,M,K,N,\na,2,3,5,2:4,\na,7,1,1,\n"))
    assert [(x.name, x.output.shape, x.macs) for x in workload.layers] == [("a", (2, 5), 30), ("a_3", (7, 1), 7)]
    assert [x.inputs[1].sources[0].tensor.pattern for x in workload.layers] == [(2, 4), None]
    for words in ("by their titles", "appended: a_3"):
        assert words in " ".join(workload.assumptions)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "a, 1, B, 1, 1, H, H, 1,", 'f.csv:2: row "a", column "IFMAP Width": "B" is not a size'),
        (HEADER + "a, H, W, R, S, C, K, U,", 'column "IFMAP Height": "H" is not a size'),
        (HEADER + "a, 8, 8, 3, 3, 4, 4", 'column "Strides": the size is missing'),
        (HEADER + "a 8 8 3 3 4 4 1", "the size is missing"),
        (HEADER + "a, 8, 8, 3, 3, 1,280, 4, 1,", "a comma in a number"),
        (HEADER + "a, 8, 8, 3, 3, 1.280, 4, 1,", '"1.280" is not a size'),
        (HEADER + "a, 2, 8, 3, 3, 4, 4, 1,", "does not fit"),
        (TOPOLOGY + "Total, 25, 20, 6, 4, 9, 8, 3,", "looks like a total"),
        ("Layer,M,N,K\na,1,2,3\nb,M,N,K", 'row "b", column "M": "M" is not a size'),
        ("name, C, K, H, W, R, S, U\n" + ROWS, "no line is the header"),
        ("name, a, b, c, d, e\na, 1, 2, 3, 4, 5", "no line is the header"),
        (HEADER, "no row describes a layer"),
        ("a, 8, 8, 3, 3, 4, 4, 1,", "no line is the header"),
    ],
)
def test_refuses_a_topology(file, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_workload(file("f.csv", text))


def counted(path):
    """The MACs of each row of eight or more cells, by SCALE-Sim's rule."""
    rows = [re.split("[,\t]", line) for line in path.read_text("utf-8").splitlines()[1:]]
    sizes = [map(int, row[1:8]) for row in rows if len(row) >= 8 and row[0].strip()]
    return [
        (math.ceil((h - r) / u) + 1) * (math.ceil((w - s) / u) + 1) * r * s * c * k for h, w, r, s, c, k, u in sizes
    ]


def test_scalesims_own_topologies(shared):
    with (shared / "peers/scalesim/topologies_index.csv").open(newline="", encoding="utf-8") as index:
        rows = list(csv.DictReader(index))
    assert len(rows) == 15
    for row in rows:
        path = shared / "peers/scalesim/topologies" / row["file"]
        if "template" in path.name:
            with pytest.raises(InputError, match=':2: row "LSTM_igate_h", column "IFMAP Width": "B"'):
                read_workload(path)
            continue
        workload = read_workload(path)
        if row["scalesim_parser"] == "ok":  # it makes a layer of each channel of a depthwise row
            assert sum(layer.named_dims["G"] for layer in workload.layers) == int(row["layers"])
            assert workload.total_macs == int(row["total_macs"])
        else:
            assert [layer.macs for layer in workload.layers] == counted(path)
