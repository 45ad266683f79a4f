"""Ways to damage a file that get past its outer checks."""

import io
import json
import re
import zipfile

import numpy as np

ODD_NUMBERS = (b"-1", b"0", b"1", b"7", b"99", b"65536", b"2147483647", b"-9999999999", b"1e999")
ODD_VALUES = (None, True, -1, 0, 2, 0.5, 1e308, 10**30, "", "x", [], [0], [[]], ["x"], {})


def damaged(data, chance):
    if data.startswith(b"PK") and chance.random() < 0.9:
        return _in_archive(data, chance)
    if data.startswith(b'{"') and chance.random() < 0.4:
        return json.dumps(_in_document(json.loads(data), chance)).encode()
    at, kind = chance.randrange(len(data)), chance.random()
    numbers = list(re.finditer(rb"-?[0-9][0-9.eE+-]*", data)) if data.isascii() else []
    if numbers and kind < 0.6:
        start, end = chance.choice(numbers).span()
        return data[:start] + chance.choice(ODD_NUMBERS) + data[end:]
    if kind < 0.85:
        byte = chance.choice([0, 1, 2, 127, 255, *b'",;\n', chance.randrange(256), data[at] ^ 1])
        return data[:at] + bytes([byte]) + data[at + 1 :]
    if kind < 0.9:
        return data[:at]
    other = chance.randrange(len(data))
    return data[:at] + data[other : other + chance.randrange(9)] + data[at + chance.randrange(9) :]


def _in_archive(data, chance):
    """Damage to one member, with the checksums put right."""
    output = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(output, "w") as new:
        chosen = chance.choice(old.namelist())
        for name in old.namelist():
            member = old.read(name)
            if name == chosen:
                member = (_in_array if name.endswith(".npy") else damaged)(member, chance)
            new.writestr(name, member)
    return output.getvalue()


def _in_array(data, chance):
    array, output = np.load(io.BytesIO(data)), io.BytesIO()
    if array.dtype.kind == "U":
        array = np.array(damaged(str(array).encode(), chance).decode(errors="replace"))
    elif array.dtype == np.uint8 and array.tobytes().startswith(b'{"'):
        array = np.frombuffer(damaged(array.tobytes(), chance), np.uint8)
    elif array.size and array.dtype.names is None and chance.random() < 0.7:
        odd = np.array(chance.choice([-1, 0, 1, 2, 3, 99, 2**31 - 1, 1e-300, 1e300, np.nan]))
        with np.errstate(all="ignore"):
            array.flat[chance.randrange(array.size)] = odd.astype(array.dtype)
    else:
        flat = array.ravel()
        array = chance.choice([flat[1:], flat[:0], array[None], np.zeros(array.shape), flat[::-1]])
    np.save(output, array)
    return output.getvalue()


def _in_document(value, chance):
    """One value, at any depth, replaced by one of another kind."""
    if not value or not isinstance(value, list | dict) or chance.random() < 0.1:
        return chance.choice(ODD_VALUES)
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = _in_document(value[key], chance)
    return value
