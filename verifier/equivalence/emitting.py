"""`--emit`: the whole miter, for an outside solver."""

from pathlib import Path

from forest_encodings.cnf import miter as cnf
from forest_encodings.errors import InputError
from forest_encodings.smt import miter as smt
from verifier.equivalence.stages import Stages
from verifier.support.files import PathLike, writing


def write_miter(stages: Stages, path: PathLike) -> None:
    if stages.pair.regression:
        raise InputError("--emit compares labels, and these are regressors; leave it out")
    for source, model in zip(stages.pair.sources, stages.pair.models, strict=True):
        if model.readout.slack:
            raise InputError(
                f"the {source.kind} rounds a softmax or sigmoid, which has no exact formula; "
                "leave out --emit"
            )
    encode = cnf.miter if Path(path).suffix.lower() == ".cnf" else smt.miter
    with writing(path) as file:
        file.writelines(
            line.encode() for line in encode(stages.sides, stages.sweeps, stages.domain)
        )
