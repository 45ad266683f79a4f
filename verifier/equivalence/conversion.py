"""`convert`: save a forest's network, after proving it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forest_encodings.floats import FloatType
from forest_encodings.network import Network
from verifier.equivalence import domains
from verifier.equivalence.api import verify
from verifier.equivalence.result import VerifyResult
from verifier.equivalence.subjects import Subjects
from verifier.networks.activations import ActivationLike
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
    check_output(output, (".npz", ".onnx"), model, data)
    subjects = Subjects.open([model], activation, vote, missing, dtype, data)
    rows, names = subjects.read_rows(data, subjects.feature_names)
    names = domains.names_or_numbers(names, subjects.accepted)
    domain = domains.choose_domain(subjects.accepted, names, rows, None, False)
    network = next(subjects.pairs(domain, names)).models[1]
    assert isinstance(network, Network)
    proof = verify(subjects.sources[0], network, data=rows, dtype=domain.dtype, allow_ties=True)
    if output is None or not proof.ok:
        return ConvertResult(network, proof, None)
    if Path(output).suffix.lower() == ".npz":
        from verifier.networks.npz_file import save_network

        save_network(network, output)
    else:
        from verifier.networks.onnx_file import save_onnx

        save_onnx(network, output)
    return ConvertResult(network, proof, Path(output))
