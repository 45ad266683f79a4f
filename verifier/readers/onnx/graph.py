"""Runs an ONNX graph on symbols in place of numbers, and reads the model off its first output."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from forest_encodings.domain import Domain
from forest_encodings.errors import InputError
from forest_encodings.floats import FloatType
from verifier.readers.columns import Column
from verifier.readers.limits import MAX_FEATURES, check_intact, check_size
from verifier.readers.onnx import arithmetic, branches, ensembles, matrices, tensors
from verifier.readers.onnx.decisions import to_forest
from verifier.readers.onnx.protobuf import attribute_value, element_type, tensor_array
from verifier.readers.onnx.runtime import predictor, refuse_external_data
from verifier.readers.onnx.scores import Unmodelled
from verifier.readers.onnx.tensors import Tensor, WholeColumn, objects
from verifier.readers.source import Source, native_first
from verifier.support.text import printable


class _Shape(NamedTuple):
    of: Tensor


def _filled(shape: Any, value: Any = None) -> Tensor:
    if not isinstance(shape, _Shape):
        raise InputError("its shape is not that of another tensor")
    filler = np.float32(0) if value is None else value.flat[0]
    return tensors.each(lambda _: filler, shape.of)


def _zip_map(scores: Any, **labels: Any) -> Any:
    raise Unmodelled("it gives a dictionary of scores, not a label")


_NODES = (
    "nodes_falsenodeids nodes_featureids nodes_hitrates nodes_missing_value_tracks_true "
    "nodes_modes nodes_truenodeids post_transform"
)
_LISTED_NODES = (
    f"{_NODES} base_values base_values_as_tensor nodes_hitrates_as_tensor nodes_nodeids "
    "nodes_treeids nodes_values nodes_values_as_tensor"
)
_LABELS = "classlabels_int64s classlabels_strings"
_REDUCTION = "axes keepdims noop_with_empty_axes"
#: For each operator: what it does to symbols, and the attributes that this takes into account.
_Operators = dict[str, tuple[Callable[..., Any], str]]
_STANDARD: _Operators = {
    "Add": (partial(arithmetic.binary, "Add"), ""),
    "ArgMax": (arithmetic.arg_max, "axis keepdims select_last_index"),
    "Cast": (arithmetic.cast, "saturate to"),
    "Clip": (arithmetic.clip, "max min"),
    "Concat": (tensors.concat, "axis"),
    "Constant": (lambda value: value, "value"),
    "ConstantOfShape": (_filled, "value"),
    "Div": (partial(arithmetic.binary, "Div"), ""),
    "Equal": (arithmetic.equal, ""),
    "Exp": (partial(arithmetic.bend, "Exp"), ""),
    "Flatten": (tensors.flatten, "axis"),
    "Gather": (arithmetic.gather, "axis"),
    "Gemm": (matrices.gemm, "alpha beta transA transB"),
    "Greater": (partial(arithmetic.compare, branches.GT), ""),
    "GreaterOrEqual": (partial(arithmetic.compare, branches.GTE), ""),
    "Identity": (lambda value: value, ""),
    "Less": (partial(arithmetic.compare, branches.LT), ""),
    "LessOrEqual": (partial(arithmetic.compare, branches.LEQ), ""),
    "MatMul": (matrices.matmul, ""),
    "Mul": (partial(arithmetic.binary, "Mul"), ""),
    "ReduceMean": (partial(arithmetic.reduce, True), _REDUCTION),
    "ReduceSum": (partial(arithmetic.reduce, False), _REDUCTION),
    "Reshape": (tensors.reshape, "allowzero"),
    "Shape": (lambda data: _Shape(tensors.plain(data)), ""),
    "Sigmoid": (partial(arithmetic.bend, "Sigmoid"), ""),
    "Slice": (tensors.slice_, "axes ends starts"),
    "Softmax": (arithmetic.softmax, "axis"),
    "Squeeze": (tensors.squeeze, "axes"),
    "Sub": (partial(arithmetic.binary, "Sub"), ""),
    "Sum": (arithmetic.add_all, ""),
    "Transpose": (tensors.transpose, "perm"),
    "Unsqueeze": (tensors.unsqueeze, "axes"),
    "Where": (arithmetic.where, ""),
}
_MACHINE_LEARNING: _Operators = {
    "ArrayFeatureExtractor": (arithmetic.extract, ""),
    "Imputer": (
        arithmetic.imputer,
        "imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64",
    ),
    "Scaler": (arithmetic.scaler, "offset scale"),
    "TreeEnsemble": (
        ensembles.tree_ensemble,
        f"{_NODES} aggregate_function leaf_targetids leaf_weights membership_values n_targets "
        "nodes_falseleafs nodes_splits nodes_trueleafs tree_roots",
    ),
    "TreeEnsembleClassifier": (
        ensembles.classifier,
        f"{_LISTED_NODES} {_LABELS} class_ids class_nodeids class_treeids class_weights "
        "class_weights_as_tensor",
    ),
    "TreeEnsembleRegressor": (
        ensembles.regressor,
        f"{_LISTED_NODES} aggregate_function n_targets target_ids target_nodeids target_treeids "
        "target_weights target_weights_as_tensor",
    ),
    "ZipMap": (_zip_map, _LABELS),
}
_DOMAINS = {"": _STANDARD, "ai.onnx": _STANDARD, "ai.onnx.ml": _MACHINE_LEARNING}
_WHOLE_RANGES = {np.int32: (-(2.0**31), 2.0**31 - 1), np.int64: (-(2.0**53), 2.0**53)}


def open_graph(model: Any) -> Source:
    refuse_external_data(model)
    graph = model.graph
    if model.functions or graph.sparse_initializer:
        raise InputError("ONNX functions and sparse initializers are not supported; inline them")
    values: dict[str, Any] = {"": None}
    for tensor in graph.initializer:
        _define(values, tensor.name, tensor_array(tensor))
    inputs = [given for given in graph.input if given.name not in values]
    check_intact(inputs and graph.output and graph.node, "the graph has no input, output or node")
    accepts, names = _bind_inputs(inputs, values)
    producers = {name: node.op_type for node in graph.node for name in node.output}
    for node in graph.node:
        with np.errstate(all="ignore"):
            results = _run_node(node, values, producers)
        for name, value in zip(node.output, results, strict=False):
            _define(values, name, value)
    try:
        with np.errstate(all="ignore"):
            forest = to_forest(_answer(values, graph.output[0].name), accepts, names)
    except Unmodelled as error:
        raise InputError(f"{error}, which is not supported; see docs/models.md") from error
    # A float32 input takes nothing else, while a wider one holds every float32 too.
    dtypes = (accepts.dtype,) if accepts.dtype == "float32" else native_first("float64")
    return Source("ONNX", dtypes, forest.before_cast, predictor(model))


def _define(values: dict[str, Any], name: str, value: Any) -> None:
    if name:
        check_intact(name not in values, f"the tensor {name!r} is defined twice")
        values[name] = value


def _answer(values: dict[str, Any], name: str) -> Any:
    check_intact(name in values, "nothing computes the first output")
    answer = values[name]
    if isinstance(answer, Unmodelled):
        raise answer
    if not isinstance(answer, Tensor) or answer.pool is not None or answer.cells.size != 1:
        raise Unmodelled(f"the first output, {name!r}, is not one label or value for each row")
    return answer.cells.flat[0]


def _bind_inputs(
    inputs: list[Any], values: dict[str, Any]
) -> tuple[Domain, tuple[str, ...] | None]:
    """Several inputs are consecutive columns, in the graph's order."""
    types = [element_type(given.type.tensor_type.elem_type) for given in inputs]
    shapes = [[size.dim_value for size in given.type.tensor_type.shape.dim][1:] for given in inputs]
    for given, kind, shape in zip(inputs, types, shapes, strict=True):
        table = len(given.type.tensor_type.shape.dim) in (1, 2) and min(shape, default=1) > 0
        if not table or kind not in (np.float32, np.float64, *_WHOLE_RANGES):
            raise InputError(
                f"the input {given.name!r} is not a table of numbers with a fixed width; "
                "export the model with one"
            )
    widths = [max(shape, default=1) for shape in shapes]
    dtype: FloatType = "float32" if np.float32 in types else "float64"
    every = Domain.every(
        check_size(sum(widths), MAX_FEATURES, "features"), dtype, missing=True, infinite=True
    )
    first = 0
    for given, kind, shape, width in zip(inputs, types, shapes, widths, strict=True):
        columns = [
            (WholeColumn if kind in _WHOLE_RANGES else Column)(first + k, dtype)
            for k in range(width)
        ]
        if kind is np.float64:
            columns = [column.cast("float64") for column in columns]
        _define(values, given.name, Tensor(objects(columns, (1, *shape)), 0))
        first += width
    low, high = np.repeat(
        [_WHOLE_RANGES.get(kind, (-np.inf, np.inf)) for kind in types], widths, axis=0
    ).T
    whole = np.isfinite(high)
    accepts = every.within(replace(every, low=low, high=high, missing=~whole, integer=whole))
    named = len(inputs) > 1 and set(widths) == {1}
    return accepts, tuple(given.name for given in inputs) if named else None


def _run_node(node: Any, values: dict[str, Any], producers: dict[str, str]) -> tuple[Any, ...]:
    """The node's outputs. One that has no exact reading is an `Unmodelled` that says why."""
    place = f"the ONNX operator {printable(node.op_type)}" + (
        f" ({node.name!r})" if node.name else ""
    )
    if node.op_type not in _DOMAINS.get(node.domain, {}):
        raise InputError(f"{place} is not supported; see docs/models.md for those that are")
    operator, known = _DOMAINS[node.domain][node.op_type]
    given = [attribute.name for attribute in node.attribute]
    if unknown := set(given) - set(known.split()):
        raise InputError(f"{place} has the attribute {min(unknown)!r}, which is not supported")
    check_intact(len(set(given)) == len(given), f"{place} repeats an attribute")
    check_intact(all(name in values for name in node.input), f"{place} comes before its input")
    operands = [values[name] for name in node.input]
    try:
        for operand in operands:
            if isinstance(operand, Unmodelled):
                if node.op_type.startswith("TreeEnsemble"):  # its nodes would stay unchecked
                    raise InputError(f"it takes the result of {operand}, which is not supported")
                return (operand,) * len(node.output)
        if node.op_type == "Div" and producers.get(node.input[0]) == "MatMul":
            raise Unmodelled("onnxruntime may fuse it into the product before it")
        used = (one for one in node.attribute if not one.name.startswith("nodes_hitrates"))
        results = operator(*operands, **{one.name: attribute_value(one) for one in used})
    except Unmodelled as error:
        if node.op_type.startswith("TreeEnsemble"):
            raise InputError(
                f"{place}: {error}, which is not supported; see docs/models.md"
            ) from error
        return (Unmodelled(f"{place}: {error}"),) * len(node.output)
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        reason = printable(error)[:160]
        raise InputError(
            f"{place} has operands or attributes that are not supported ({reason})"
        ) from error
    return results if type(results) is tuple else (results,)
