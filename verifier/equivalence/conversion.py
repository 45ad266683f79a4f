"""`convert`: save a forest's network, after proving it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forest_encodings.domain import Domain
from forest_encodings.errors import InputError
from forest_encodings.floats import FloatType
from forest_encodings.forest import Forest
from forest_encodings.network import Network
from verifier.equivalence import domains
from verifier.equivalence.api import open_sources, verify
from verifier.equivalence.result import VerifyResult
from verifier.networks.activations import ActivationLike, derive_network
from verifier.readers.opening import Vote
from verifier.support.files import PathLike, check_output
from verifier.support.text import printable


@dataclass(frozen=True)
class ConvertResult:
    network: Network
    #: The network against its forest.
    proof: VerifyResult
    #: Where it was saved. A network that differs from its forest beyond ties is not saved.
    path: Path | None

    def to_json(self) -> dict[str, Any]:
        units = [len(self.network.first.bias), len(self.network.second.bias)]
        return {
            "path": self.path and str(self.path),
            "activation": self.network.activation_name,
            "units": [*units, self.network.readout.n_scores],
            **self.proof.to_json(),
        }

    def __str__(self) -> str:
        saved = f"Saved {printable(self.path)}" if self.path else "Nothing was saved"
        return f"{self.proof}\n\n{saved}."


def convert(
    model: Any,
    output: PathLike | None = None,
    *,
    activation: ActivationLike = "heaviside",
    data: Any = None,
    dtype: FloatType | None = None,
    vote: Vote = "soft",
    missing: bool = False,
) -> ConvertResult:
    """Build a forest's depth-3 network, prove it, and save it as `.npz` or `.onnx`.

    Activations other than "heaviside" and "relu" need `data`, and hold on those rows only.
    """
    if output is not None:
        check_output(output, (".npz", ".onnx"), model, data)
    (source,) = open_sources([model], vote)
    dtype = domains.input_type([source], dtype, data)
    forest = source.read(dtype)
    if not isinstance(forest, Forest):
        raise InputError("this is a network already; give the forest that it came from")
    accepted = forest.accepts.within(
        Domain.every(forest.accepts.n_features, dtype, missing=missing)
    )
    rows, _ = domains.read_rows(data, accepted, forest.feature_names)
    names = domains.names_or_numbers(forest.feature_names, accepted)
    domain = domains.choose_domain(accepted, names, rows, None, False)
    network = derive_network(forest, activation, domain.rows, missing)
    proof = verify(source, network, data=rows, dtype=dtype, allow_ties=True)
    if output is None or not proof.ok:
        return ConvertResult(network, proof, None)
    if Path(output).suffix.lower() == ".npz":
        from verifier.networks.npz_file import save_network

        save_network(network, output)
    else:
        from verifier.networks.onnx_file import save_onnx

        save_onnx(network, output)
    return ConvertResult(network, proof, Path(output))
