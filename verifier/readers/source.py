"""A user's model, opened: our reading of it, and its real runtime."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from forest_encodings.arrays import Array, Floats
from forest_encodings.evaluate import Model, predict
from forest_encodings.floats import FloatType
from forest_encodings.forest import Forest


@dataclass(frozen=True)
class Source:
    #: The kind of model, as its library names it.
    kind: str
    #: The input types that the runtime takes. The first is its own: it casts others to that, or
    #: (for float64) tells apart more of them.
    dtypes: tuple[FloatType, ...]
    #: The model as a function of inputs of one of those types.
    read: Callable[[FloatType], Model]
    #: The real library's labels or values, on one thread, for rows of one of those types.
    predict: Callable[[Floats], Array]
    #: True if the user's settings add the trees in varying order, though we read them in order.
    threaded: bool = False
    #: True if `--vote hard` changed this model into a count of its trees' labels.
    hard_votes: bool = False

    @property
    def is_ours(self) -> bool:
        """Whether the runtime is the plain evaluator, so that there is no reading to check."""
        return isinstance(self.predict, partial) and self.predict.func is predict


def own_source(model: Model) -> Source:
    """A forest or network in our own form, whose runtime is the plain evaluator."""
    native = model.accepts.dtype
    return Source(
        kind="forest" if isinstance(model, Forest) else "network",
        dtypes=native_first(native),
        read=model.before_cast if isinstance(model, Forest) else lambda _: model,
        predict=partial(predict, model),
    )


def native_first(native: FloatType) -> tuple[FloatType, ...]:
    """Both input types, for a runtime that takes either."""
    return ("float32", "float64") if native == "float32" else ("float64", "float32")
