"""Runs an ONNX model in onnxruntime, on one thread."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np

from forest_encodings.arrays import Array, Floats
from forest_encodings.errors import InputError
from verifier.support.extras import require

_INPUT_TYPES = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(int64)": np.int64,
    "tensor(int32)": np.int32,
}
_FATAL_ONLY = 4
# A dense graph holds a number per node and row.
_ROWS_AT_ONCE = 256


def predictor(model: Any) -> Callable[[Floats], Array]:
    """The first output for each row. Several inputs take the columns in the graph's order."""
    session = cache(lambda: _start_session(model))

    def predict(rows: Floats) -> Array:
        try:
            return _run(session(), rows)
        except InputError:
            raise
        except Exception as error:  # onnxruntime's errors share no base class
            reason = str(error).strip().partition("\n")[0][:240]
            raise InputError(
                f"onnxruntime cannot run this model ({reason}); export it again"
            ) from error

    return predict


def refuse_external_data(model: Any) -> None:
    if any(tensor.data_location or tensor.external_data for tensor in _tensors(model)):
        raise InputError("its weights are in external data files; save it as one file")


def _tensors(message: Any) -> Iterator[Any]:
    """Every tensor inside a protobuf message, in subgraphs and functions too."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _tensors(part)


def _start_session(model: Any) -> Any:
    refuse_external_data(model)
    runtime = require("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    return runtime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"], enable_fallback=0
    )


def _run(session: Any, rows: Floats) -> Array:
    inputs, output = session.get_inputs(), session.get_outputs()[0].name
    fixed = inputs[0].shape[0] if inputs[0].shape else None
    fixed = fixed if isinstance(fixed, int) and fixed > 0 else None
    step = fixed or _ROWS_AT_ONCE
    answers = []
    for first in range(0, max(len(rows), 1), step):
        part = rows[first : first + step]
        # Some graphs squeeze away a batch of one, so rows are repeated to fill the batch.
        batch = np.resize(part, (fixed or max(len(part), 2), rows.shape[1]))
        answer = np.asarray(session.run([output], _feed(inputs, batch))[0])
        answers.append(answer.reshape(len(batch))[: len(part)])
    return np.concatenate(answers)


def _feed(inputs: list[Any], rows: Floats) -> dict[str, Array]:
    widths = [given.shape[1] if len(given.shape) > 1 else 1 for given in inputs[:-1]]
    parts = np.split(rows, np.cumsum(widths, dtype=np.int64), axis=1)
    with np.errstate(over="ignore"):
        return {
            given.name: np.ascontiguousarray(
                part[:, 0] if len(given.shape) == 1 else part, dtype=_INPUT_TYPES[given.type]
            )
            for given, part in zip(inputs, parts, strict=True)
        }
