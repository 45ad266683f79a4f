"""`demo`: the main job from start to finish, on data that ships with scikit-learn."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from verifier.equivalence.api import verify
from verifier.equivalence.conversion import convert
from verifier.equivalence.result import VerifyResult
from verifier.support.files import PathLike


@dataclass(frozen=True)
class DemoResult:
    proof: VerifyResult
    #: The same forest against its network with one weight changed.
    broken: VerifyResult
    fault: str

    @property
    def ok(self) -> bool:
        return self.proof.verdict == "equivalent" and self.broken.verdict == "different"

    def to_json(self) -> dict[str, Any]:
        return {"proof": self.proof.to_json(), "fault": self.fault, "broken": self.broken.to_json()}

    def __str__(self) -> str:
        return (
            "1. A random forest, trained on the iris data, against its networks.\n\n"
            f"{self.proof}\n\n2. {self.fault}\n\n{self.broken}"
        )


def demo(*, plot: PathLike | None = None) -> DemoResult:
    """Train a forest, prove it equal to its networks, break one weight and find the damage."""
    from sklearn.datasets import load_iris
    from sklearn.ensemble import RandomForestClassifier

    iris = load_iris(as_frame=True)
    forest = RandomForestClassifier(n_estimators=25, random_state=0)
    forest.fit(iris.data, iris.target_names[iris.target])
    network = convert(forest).network
    bias = network.first.bias.copy()
    bias[0] = np.nextafter(np.float32(bias[0]), np.float32(np.inf))
    broken = replace(network, first=network.first._replace(bias=bias))
    fault = "The Heaviside network again, with the bias of one unit moved by a single float32."
    return DemoResult(verify(forest), verify(forest, broken, like=iris.data, plot=plot), fault)
