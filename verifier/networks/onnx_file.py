"""Networks as ONNX graphs that keep their arithmetic.

A dense MatMul would grow with the square of the forest and add in an order of its own. So the
hidden layers gather, multiply and scatter their non-zero weights, and each score is a running sum
in unit order. A Scan takes one row at a time, so memory does not grow with the batch.
"""

from typing import Any

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Array, row_of_each_entry, starts_of
from forest_encodings.errors import InputError
from forest_encodings.network import RELU, Activation, Network
from verifier.networks import stored
from verifier.support.extras import require
from verifier.support.files import PathLike, writing
from verifier.support.text import json_value

_MAX_WEIGHTS = 100_000_000  # protobuf holds at most 2 GB

onnx = require("onnx", "onnx")


def save_onnx(network: Network, path: PathLike) -> None:
    if len(network.second.weight) > _MAX_WEIGHTS:
        raise InputError(f"ONNX holds at most {_MAX_WEIGHTS:,} weights; save as .npz instead")
    with writing(path) as file:
        file.write(_export(network).SerializeToString())


def exported_network(model: Any) -> Network:
    """Read the weights back, and accept them only if they give this very graph again."""
    model = onnx.load_model_from_string(model.SerializeToString())
    if any(tensor.external_data for tensor in model.graph.initializer):
        raise InputError("keeps weights in another file, which is not read; embed them")
    given = {t.name: onnx.numpy_helper.to_array(t) for t in model.graph.initializer}
    header = {entry.key: entry.value for entry in model.metadata_props}["network"]
    network = stored.restore(header, _as_stored(given))
    again = _export(network)
    expected = {t.name: onnx.numpy_helper.to_array(t) for t in again.graph.initializer}
    same_numbers = given.keys() == expected.keys() and all(
        given[name].dtype == array.dtype and np.array_equal(given[name], array)
        for name, array in expected.items()
    )
    parts = ("node", "input", "output", "sparse_initializer")
    same_graph = all(getattr(model.graph, part) == getattr(again.graph, part) for part in parts)
    if not (same_numbers and same_graph and model.opset_import == again.opset_import):
        raise InputError("was changed in more than its weights after export; convert it again")
    return network


def _as_stored(given: dict[str, Array]) -> dict[str, Array]:
    arrays = dict(given)
    for layer in ("first", "second"):
        sizes = np.bincount(given[f"{layer}_unit"], minlength=len(given[f"{layer}_bias"]))
        arrays[f"{layer}_start"] = starts_of(sizes)
    scores = range(len(given["output_offset"]))
    units = [given[f"output_unit_{score}"] for score in scores]
    unit = np.concatenate(units)
    order = np.argsort(unit, kind="stable")
    return arrays | {
        "output_start": starts_of(np.bincount(unit, minlength=len(given["second_bias"]))),
        "output_score": np.repeat(scores, [len(part) for part in units])[order],
        "output_value": np.concatenate([given[f"output_value_{s}"] for s in scores])[order],
        "output_bias": np.concatenate([given[f"output_bias_{s}"] for s in scores]),
    }


class _Graph:
    """Collects nodes. Constants go to one dictionary, which a graph shares with its Scan body."""

    def __init__(self, prefix: str, constants: dict[str, Array]) -> None:
        self.prefix, self.constants = prefix, constants
        self.nodes: list[Any] = []

    def constant(self, name: str, value: Any, dtype: Any = None) -> str:
        self.constants[name] = np.asarray(value, dtype)
        return name

    def add(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"{self.prefix}{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(operator, inputs, [output], **attributes))
        return output

    def cast(self, name: str, dtype: Any) -> str:
        return self.add("Cast", name, to=_element_type(dtype))


def _element_type(dtype: Any) -> int:
    return int(onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def _tensor(name: str, dtype: Any, shape: list[int | str]) -> Any:
    return onnx.helper.make_tensor_value_info(name, _element_type(dtype), shape)


def _export(network: Network) -> Any:
    readout = network.readout
    graph = _Graph("step", {})
    rows = graph.cast("X", "float64")
    zero = graph.constant("zero", 0.0)
    if network.masked:
        mask = graph.add("IsNaN", rows)
        filled = graph.add("Where", mask, zero, rows)
        rows = graph.add("Concat", filled, graph.cast(mask, "float64"), axis=1)
    sums = graph.add("Scan", rows, body=_one_row(network, graph.constants), num_scan_inputs=1)
    means = graph.add("Div", sums, graph.constant("divisor", readout.divisor, readout.dtype))
    offset = graph.constant("output_offset", readout.offset, readout.dtype)
    scores = graph.add("Add", means, offset, output="scores")
    outputs = [_label(graph, network), _tensor(scores, readout.dtype, ["N", readout.n_scores])]
    constants = [onnx.numpy_helper.from_array(v, name) for name, v in graph.constants.items()]
    inputs = [_tensor("X", network.cast, ["N", network.n_features])]
    model = onnx.helper.make_model(
        onnx.helper.make_graph(graph.nodes, "depth-3 network", inputs, outputs, constants),
        producer_name=stored.PRODUCER,
        opset_imports=[onnx.helper.make_opsetid("", 18)],
        ir_version=8,
    )
    onnx.helper.set_model_props(model, {"network": stored.header_of(network)})
    return model


def _label(graph: _Graph, network: Network) -> Any:
    readout = network.readout
    only_score = graph.constant("zero_index", 0, np.int64)
    if readout.classes is None:
        value = graph.add("Gather", "scores", only_score, axis=1, output="value")
        return _tensor(value, readout.dtype, ["N"])
    if readout.cut is None:
        position = graph.add("ArgMax", "scores", axis=1, keepdims=0)
    else:
        cut = graph.constant("cut", floats.round_up(readout.cut, readout.dtype), readout.dtype)
        margin = graph.add("Gather", "scores", only_score, axis=1)
        position = graph.cast(graph.add("GreaterOrEqual", margin, cut), np.int64)
    classes = np.array([json_value(label) for label in readout.classes])
    classes = classes.astype(object) if classes.dtype.kind == "U" else classes
    label = graph.add("Gather", graph.constant("classes", classes), position, output="label")
    return _tensor(label, classes.dtype, ["N"])


def _one_row(network: Network, constants: dict[str, Array]) -> Any:
    graph = _Graph("row_step", constants)
    for field, array in network.activation._asdict().items():
        graph.constant(f"activation_{field}", array)
    units = "row"
    for name, layer in (("first", network.first), ("second", network.second)):
        below = graph.add("Gather", units, graph.constant(f"{name}_source", layer.source))
        terms = graph.add("Mul", below, graph.constant(f"{name}_weight", layer.weight))
        bias = graph.constant(f"{name}_bias", layer.bias)
        unit = graph.constant(f"{name}_unit", row_of_each_entry(layer.start), np.int32)
        z = graph.add("ScatterElements", bias, unit, terms, reduction="add")
        units = _activate(graph, network.activation, z)

    votes, dtype = network.votes, network.readout.dtype
    voter = row_of_each_entry(votes.start)
    axis, last = graph.constant("zero_index", 0, np.int64), graph.constant("last", [-1], np.int64)
    sums = []
    for score, start in enumerate(network.readout.start):
        own = votes.score == score
        below = graph.add("Gather", units, graph.constant(f"output_unit_{score}", voter[own]))
        terms = graph.add("Mul", below, graph.constant(f"output_value_{score}", votes.value[own]))
        bias = graph.constant(f"output_bias_{score}", [start], dtype)
        addends = graph.add("Concat", bias, graph.cast(terms, dtype), axis=0)
        sums.append(graph.add("Gather", graph.add("CumSum", addends, axis), last))
    output = _tensor(graph.add("Concat", *sums, axis=0), dtype, [len(sums)])
    row = _tensor("row", "float64", [network.n_features * (1 + network.masked)])
    return onnx.helper.make_graph(graph.nodes, "one row", [row], [output])


def _activate(graph: _Graph, activation: Activation, z: str) -> str:
    if activation.same_as(RELU):
        return graph.add("Relu", z)

    def number(field: str, piece: int) -> str:
        position = graph.constant(f"piece_{piece}", piece, np.int64)
        return graph.add("Gather", f"activation_{field}", position)

    def line(piece: int) -> str:
        intercept = number("intercept", piece)
        if activation.slope[piece] == 0:
            return intercept
        return graph.add("Add", graph.add("Mul", z, number("slope", piece)), intercept)

    value = line(0)
    for piece in range(1, len(activation.slope)):
        reached = graph.add("GreaterOrEqual", z, number("breakpoints", piece - 1))
        value = graph.add("Where", reached, line(piece), value)
    return value
