"""Networks as `.npz` archives of plain arrays."""

import zipfile

import numpy as np

from forest_encodings.errors import InputError
from forest_encodings.network import Network
from verifier.networks import stored
from verifier.networks.paths import MAX_WEIGHTS
from verifier.support.files import PathLike, writing

FORMAT = "forest-verifier/network"
_MAX_BYTES = 20 * MAX_WEIGHTS


def save_network(network: Network, path: PathLike) -> None:
    content = {"format": np.array(FORMAT), "header": np.array(stored.header_of(network))}
    with writing(path) as file:
        np.savez(file, allow_pickle=False, **content, **stored.arrays_of(network))


def load_network(path: PathLike) -> Network:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
            raise InputError(f"unpacks to over {_MAX_BYTES:,} bytes, which is past the limit")
    with np.load(path, allow_pickle=False) as archive:
        if str(archive["format"]) != FORMAT:
            raise InputError("is not a network saved by `verifier convert`")
        return stored.restore(str(archive["header"]), dict(archive))
