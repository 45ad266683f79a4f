"""Networks as `.npz` archives of plain arrays."""

import numpy as np

from forest_encodings.errors import InputError
from forest_encodings.network import Network
from verifier.networks import stored
from verifier.support.files import PathLike, read_arrays, writing

FORMAT = "forest-verifier/network"


def save_network(network: Network, path: PathLike) -> None:
    content = {"format": np.array(FORMAT), "header": np.array(stored.header_of(network))}
    with writing(path) as file:
        np.savez(file, allow_pickle=False, **content, **stored.arrays_of(network))


def load_network(path: PathLike) -> Network:
    arrays = read_arrays(path)
    if str(arrays["format"]) != FORMAT:
        raise InputError("is not a network saved by `verifier convert`")
    return stored.restore(str(arrays["header"]), arrays)
