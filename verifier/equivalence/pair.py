"""The two models of a verification: our readings of them, held against their real runtimes."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from forest_encodings import evaluate, rounding
from forest_encodings.arrays import Array, Bools, Floats
from forest_encodings.domain import Domain
from forest_encodings.errors import InputError
from forest_encodings.evaluate import Model
from forest_encodings.floats import FloatType
from forest_encodings.forest import Forest
from forest_encodings.labels import Labels, join_labels, plain_label
from forest_encodings.network import Network
from verifier.readers.probing import boundary_rows
from verifier.readers.source import Source

_PROBES_PER_MODEL = 128
_MOST_ROWS_KEPT = 4 * _PROBES_PER_MODEL
_STEPS_AT_ONCE = 20_000_000


class Misread(Exception):
    """A real runtime contradicts our reading of its model, so no verdict can be given."""


class Run(NamedTuple):
    """Our evaluator's results for one model."""

    scores: Floats
    #: Joint label numbers, or a regressor's values.
    outputs: Array
    #: Where the runtime may rightly give something else.
    close: Bools

    def select(self, rows: Bools) -> Self:
        return type(self)(self.scores[rows], self.outputs[rows], self.close[rows])


@dataclass(frozen=True, eq=False)
class Pair:
    sources: tuple[Source, Source]
    models: tuple[Model, Model]
    feature_names: tuple[str, ...]
    #: By domain, the inputs on which the readings were borne out.
    probes: dict[Domain, Floats] = field(default_factory=dict)

    @cached_property
    def labels(self) -> Labels:
        return join_labels(self.models[0].readout, self.models[1].readout)

    @property
    def regression(self) -> bool:
        return self.models[0].readout.classes is None

    @cached_property
    def leeway(self) -> list[float]:
        """For each model, how far its runtime's margin or value may be from our evaluator's."""
        return [_leeway(model) for model in self.models]

    @property
    def rows_at_once(self) -> int:
        """How many rows both models evaluate in a moment."""
        steps = (
            len(m.second.weight) // 4 + len(m.first.bias)
            if isinstance(m, Network)
            else 20 * m.n_trees
            for m in self.models
        )
        width = self.models[0].accepts.n_features + 4 * self.labels.n_labels
        return max(2, _STEPS_AT_ONCE // (sum(steps) + width))

    def run(self, side: int, rows: Floats) -> Run:
        model, leeway = self.models[side], self.leeway[side]
        scores = evaluate.scores(model, rows)
        if self.regression:
            return Run(scores, scores[:, 0].copy(), np.full(len(rows), leeway > 0))
        labels = self.labels.positions[side][evaluate.winners(model.readout, scores)]
        close = (evaluate.leads(model.readout, scores) <= leeway) & (leeway > 0)
        return Run(scores, labels, close)

    def real_outputs(self, side: int, rows: Floats, dtype: FloatType) -> Array:
        """The real library's own labels or values. A call can be slow, so a few are kept."""
        if len(rows) > _MOST_ROWS_KEPT:
            return self._predicted(side, rows, dtype)
        known, keys = self._kept_outputs[side], [row.tobytes() for row in rows.astype(dtype)]
        if len(known) > _MOST_ROWS_KEPT:
            known.clear()
        if new := [row for row, key in enumerate(keys) if key not in known]:
            outputs = self._predicted(side, rows[new], dtype)
            known.update(zip((keys[row] for row in new), outputs, strict=True))
        return np.array([known[key] for key in keys])

    @cached_property
    def _kept_outputs(self) -> tuple[dict[bytes, Any], dict[bytes, Any]]:
        return {}, {}

    def _predicted(self, side: int, rows: Floats, dtype: FloatType) -> Array:
        source = self.sources[side]
        try:
            return np.ravel(source.predict(rows.astype(dtype)))
        except InputError:
            raise
        except Exception as error:  # each library has exceptions of its own
            reason = str(error).partition("\n")[0][:120]
            raise Misread(
                f"the {source.kind} refuses an input that it should take ({reason})"
            ) from error

    def replay(self, side: int, rows: Floats, run: Run, dtype: FloatType) -> Array:
        """The real library's outputs, in the form of `run.outputs`, which they must bear out."""
        real, classes = self.real_outputs(side, rows, dtype), self.models[side].readout.classes
        if classes is None:
            wrong = np.abs(real - run.outputs) > self.leeway[side]
        else:
            position: dict[Any, int] = dict(
                zip(map(plain_label, classes), self.labels.positions[side], strict=True)
            )
            real = np.array([position.get(plain_label(label), -1) for label in real], np.int64)
            wrong = (real < 0) | ((real != run.outputs) & ~run.close)
        if wrong.any():
            row = ", ".join(map(str, rows[wrong.argmax()].astype(dtype)[:8]))
            raise Misread(
                f"the {self.sources[side].kind} does not predict as we read it, at [{row}"
                f"{', ...' * (rows.shape[1] > 8)}]; its library may be newer than this reader"
            )
        return real

    def check_readings(self, domain: Domain) -> Floats:
        """Compare each reading with its runtime on boundary inputs, and return those inputs."""
        if domain in self.probes:
            return self.probes[domain]
        forests = [model for model in self.models if isinstance(model, Forest)]
        parts = [boundary_rows(forest, domain, _PROBES_PER_MODEL) for forest in forests]
        rows = np.stack(parts, axis=1).reshape(-1, domain.n_features) if parts else _corners(domain)
        for side, model in enumerate(self.models):
            if not self.sources[side].is_ours:
                own = rows[: self.rows_at_once] if isinstance(model, Network) else rows
                self.replay(side, own, self.run(side, own), domain.dtype)
        self.probes[domain] = rows
        return rows


def _corners(domain: Domain) -> Floats:
    if domain.rows is not None:
        return domain.rows[:_PROBES_PER_MODEL]
    return np.array([np.clip(0.0, domain.low, domain.high), domain.low, domain.high])


def _leeway(model: Model) -> float:
    readout = model.readout
    if readout.ordered or isinstance(model, Network):
        return readout.slack
    sums = rounding.sums_of(model)
    error = 0.0 if sums.exact else sums.error + rounding.final_error(readout, sums.magnitude)
    # Two orders of summation, each off in either direction, on each of two scores.
    return readout.slack + (2 if readout.classes is None else 4) * error / readout.divisor
