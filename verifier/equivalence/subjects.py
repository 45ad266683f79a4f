"""The user's models, opened, and the pairs of them that are to be compared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from forest_encodings import floats, rounding
from forest_encodings.arrays import Floats
from forest_encodings.domain import Domain
from forest_encodings.errors import InputError
from forest_encodings.evaluate import Model
from forest_encodings.forest import Forest
from forest_encodings.labels import matched_by_position
from verifier.equivalence import domains
from verifier.equivalence.pair import Pair
from verifier.networks.activations import ActivationLike, derive_network
from verifier.readers.limits import MAX_CLASSES, check_size
from verifier.readers.opening import Vote, open_model
from verifier.readers.source import Source, own_source
from verifier.tables.table import read_table


def open_sources(given: Sequence[Any], vote: Vote) -> list[Source]:
    sources = [open_model(model, vote) for model in given]
    if vote == "hard" and not any(source.hard_votes for source in sources):
        raise InputError("--vote hard needs a scikit-learn forest that classifies; leave it out")
    return sources


@dataclass(frozen=True)
class Subjects:
    """Two models, or one and the networks that are derived from it."""

    sources: list[Source]
    models: list[Model]
    #: The inputs that all of them take.
    accepted: Domain
    activations: Sequence[ActivationLike]
    vote: Vote
    masked: bool

    @classmethod
    def open(
        cls,
        given: Sequence[Any],
        activation: ActivationLike | None,
        vote: Vote,
        masked: bool,
        dtype: str | None,
        data: Any = None,
    ) -> Self:
        if len(given) == 2 and (activation is not None or masked):
            raise InputError(
                "--activation and --missing build networks; leave them out with two models"
            )
        sources = open_sources(given, vote)
        dtype = domains.input_type(sources, dtype, data)
        models = [source.read(dtype) for source in sources]
        check_size(max(model.readout.n_scores for model in models), MAX_CLASSES, "classes")
        accepted = domains.accepted_by(models, dtype)
        if len(given) == 2:
            return cls(sources, models, accepted, (), vote, masked)
        if not isinstance(models[0], Forest):
            raise InputError("this is a network already; give the forest that it came from first")
        accepted = accepted.within(Domain.every(accepted.n_features, dtype, missing=masked))
        activations = ("heaviside", "relu") if activation is None else (activation,)
        return cls(sources, models, accepted, activations, vote, masked)

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return self.models[0].feature_names or self.models[-1].feature_names

    def read_rows(
        self, data: Any, names: tuple[str, ...] | None
    ) -> tuple[Floats | None, tuple[str, ...] | None]:
        """The rows in the input type, and the feature names: those given, or else the header's."""
        if data is None:
            return None, names
        classes = self.models[0].readout.classes
        table = read_table(data).for_model(self.accepted.n_features, names, classes)
        return floats.nearest(table.numbers(), self.accepted.dtype), names or table.names

    def caveats(self) -> str:
        """What a claim about these models takes for granted, to follow the domain in words."""
        notes = [
            f"; the {source.kind} is taken with n_jobs=1, as its own setting adds in any order"
            for source, model in zip(self.sources, self.models, strict=True)
            if source.threaded and isinstance(model, Forest) and not rounding.sums_of(model).exact
        ]
        if matched_by_position(self.models[0].readout, self.models[-1].readout):
            notes.append("; a Booster has no labels, so classes are matched by position")
        return "".join(dict.fromkeys(notes))

    def pairs(self, domain: Domain, names: tuple[str, ...]) -> Iterator[Pair]:
        """Networks are built one at a time, since each may be large."""
        source, model = self.sources[0], self.models[0]
        if len(self.models) == 2:
            yield Pair((source, self.sources[1]), (model, self.models[1]), names)
        probes: dict[Domain, Floats] = {}  # the one reading needs checking only once
        for activation in self.activations:
            assert isinstance(model, Forest)
            network = derive_network(model, activation, domain.rows, self.masked)
            yield Pair((source, own_source(network)), (model, network), names, probes)
            del network
