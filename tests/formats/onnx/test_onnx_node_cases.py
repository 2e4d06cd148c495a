"""The node tests that come with the onnx package, as they are and at every older version of their operators."""

import re
import warnings
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import onnx
import pytest
from onnx import defs, helper, numpy_helper
from onnx.backend.test.case import node as node_cases
from workload_checks import check_form

from stream_sim.formats.onnx.operators import OPERATORS
from stream_sim.formats.onnx.reader import OLDEST_OPSET
from stream_sim.formats.onnx.rewrite.expansion import REWRITES
from stream_sim.formats.workload import read_workload
from stream_sim.support.errors import InputError

MANUAL = Path(__file__).parents[3] / "docs/reference/workloads.md"
STANDARD = {schema.name for schema in defs.get_all_schemas() if not schema.domain}
MODELLED = STANDARD & {*OPERATORS, *REWRITES, "QuantizeLinear", "DequantizeLinear"}


class Case(NamedTuple):
    name: str
    node: onnx.NodeProto
    opset: int
    inputs: dict[str, onnx.TensorProto]  # the first is the model's input, and the others are its constants
    shapes: dict[str, tuple[int, ...]]  # of the outputs


def tensor(name, array):
    found = onnx.TensorProto()
    found.CopyFrom(array if isinstance(array, onnx.TensorProto) else numpy_helper.from_array(np.asarray(array)))
    found.name = name
    return found


def of_tensors(published):
    """The cases of one standard node that reads and writes tensors, none of them empty."""
    for case in published:
        graph, ((inputs, outputs),) = case.model.graph, case.data_sets
        are_tensors = all(info.type.HasField("tensor_type") for info in (*graph.input, *graph.output))
        if len(graph.node) == 1 and not graph.node[0].domain and inputs and are_tensors:
            given = {info.name: tensor(info.name, array) for info, array in zip(graph.input, inputs, strict=True)}
            shapes = {info.name: tuple(tensor("", x).dims) for info, x in zip(graph.output, outputs, strict=True)}
            opset = max(OLDEST_OPSET, *(entry.version for entry in case.model.opset_import))
            if all(0 not in shape for shape in (next(iter(given.values())).dims, *shapes.values())):
                yield Case(case.name, graph.node[0], opset, given, shapes)


def read(case):
    """No shape is stored. A node before the case's own gives even a view something to show."""
    first, *constants = case.inputs.values()
    nodes = [helper.make_node("Source", ["given"], [first.name], "source", domain="test"), case.node]
    given, made = (helper.make_tensor_value_info(name, first.data_type, first.dims) for name in ("given", first.name))
    outputs = [helper.make_empty_tensor_value_info(name) for name in case.shapes]
    graph = helper.make_graph(nodes, case.name, [given], outputs, constants, value_info=[made])
    opsets = [helper.make_opsetid("", case.opset), helper.make_opsetid("test", 1)]
    return read_workload(helper.make_model(graph, opset_imports=opsets))


def is_on_host(case):
    """If it is not, its shapes are checked."""
    workload = read(case)
    if any(layer.kind == "host" and layer.name != "source" for layer in workload.layers):
        return True
    check_form(workload)
    assert {output.name: output.shape for output in workload.imported.outputs} == case.shapes, (case.name, case.opset)
    return False


def at_opset(case, opset):
    """The case as an older opset has it, where some inputs are attributes. None, if it has no such form."""
    op, old = case.node.op_type, defs.get_schema(case.node.op_type, opset)
    formal = [each.name.lower().removeprefix("constant_") for each in defs.get_schema(op, case.opset).inputs]
    attributes = {each.name: helper.get_attribute_value(each) for each in case.node.attribute}
    for name in {"mode", "coordinate_transformation_mode"} - old.attributes.keys():  # they change no shape
        attributes.pop(name, None)
    names, given = list(case.node.input), case.inputs
    for position, name in enumerate(names[1 : len(formal)], start=1):
        if name and formal[position] in old.attributes:
            data, names[position] = numpy_helper.to_array(case.inputs[name]), ""
            is_list = old.attributes[formal[position]].type.name.endswith("S")
            attributes[formal[position]] = data.tolist() if is_list else data.item()
    if op == "Resize" and opset == 10:  # it has no region of interest
        del names[1]
    elif op == "Resize" and opset == 11:  # it needs one
        names[1], given = "region", given | {"region": tensor("region", np.zeros(0, np.float32))}
    while not names[-1]:
        names.pop()
    if [] in attributes.values():
        return None
    node = helper.make_node(op, names, case.node.output, **attributes)
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {"": opset}
    try:
        if not old.deprecated:
            onnx.checker.check_node(node, context)
    except onnx.checker.ValidationError:
        return None
    allowed = {each.type_param_str: each.allowed_type_strs for each in old.type_constraints}
    inputs = {name: given[name] for name in names if name}
    for name, each in zip(names, old.inputs, strict=False):
        if name and type_text(inputs[name].data_type) not in allowed.get(each.type_str, [each.type_str]):
            return None
    return case._replace(node=node, opset=opset, inputs=inputs)


def type_text(element_type):
    return f"tensor({onnx.TensorProto.DataType.Name(element_type).lower()})"


def listed(row):
    """The operators that a row of the manual's table names."""
    (line,) = (line for line in MANUAL.read_text().splitlines() if line.startswith(f"| {row} |"))
    return set(re.findall(r"\w+", line.split("|")[2])) & STANDARD


def check_none_crashes(published):
    for case in published:
        try:
            read_workload(case.model)
        except InputError as error:  # most give as inputs the numbers that decide their shapes
            assert "\n" not in str(error)


def check_the_manual(on_host, on_cores):
    always, sometimes = listed("Always"), listed("In some forms")
    assert on_host <= always | sometimes
    assert not always & (on_cores | MODELLED)
    assert sometimes <= on_cores | MODELLED | {"If", "Loop"}
    others = STANDARD - MODELLED - always - sometimes - listed("Never, if shapes and constants decide them")
    assert [op for op in others if "Sequence" not in op] == []


def reads_at(case, opset):
    try:
        return (older := at_opset(case, opset)) and not is_on_host(older)
    except InputError:  # it has a rank or a type that came later
        return False


def check_older_versions(cases):
    for schema in defs.get_all_schemas_with_history():
        opset = max(schema.since_version, OLDEST_OPSET)
        if schema.domain or schema.name not in MODELLED:
            continue
        if defs.get_schema(schema.name, opset).since_version == schema.since_version:
            assert any(reads_at(case, opset) for case in cases[schema.name]), (schema.name, opset)
            for case in cases[schema.name]:
                if "negative" in case.name and opset < 11:  # not yet allowed, so only a wrong shape is a fault
                    reads_at(case, opset)


@pytest.fixture
def published():
    """Without the copies that write each function out, which only repeat other operators."""
    with (
        warnings.catch_warnings(action="ignore"),
        mock.patch.object(node_cases, "function_testcase_helper", return_value=([], None)),
    ):
        return node_cases.collect_testcases()


def test_none_crashes_and_the_modelled_have_their_shapes_at_every_version(published):
    """One test, since each process takes seconds to make the cases."""
    check_none_crashes(published)
    on_host, on_cores = set(), defaultdict(list)
    for case in of_tensors(published):
        try:
            if is_on_host(case):
                on_host.add(case.node.op_type)
                case = case._replace(shapes=dict([*case.shapes.items()][:1]))  # as a norm without its statistics
            if case.node.op_type not in on_host or not is_on_host(case):
                on_cores[case.node.op_type].append(case)
        except InputError:
            assert case.node.op_type not in MODELLED, case.name
    check_older_versions(on_cores)
    check_the_manual(on_host, set(on_cores))
