"""The part of Universal Binary JSON that XGBoost writes. Typed arrays come out as numpy arrays."""

import struct
from typing import Any

import numpy as np

from verifier.readers.limits import check_intact
from verifier.support.files import unique_keys

_NUMBERS = {
    ord(marker): np.dtype(code)
    for marker, code in zip("iUIlLdD", ["i1", "u1", ">i2", ">i4", ">i8", ">f4", ">f8"], strict=True)
}
_CONSTANTS = {ord("Z"): None, ord("T"): True, ord("F"): False}
_LENGTH = struct.Struct(">cQ")
_MAX_NESTING = 32


def loads(data: bytes) -> Any:
    return _Parser(data).value(0)


class _Parser:
    def __init__(self, data: bytes) -> None:
        self.data, self.position = data, 0

    def value(self, depth: int) -> Any:
        check_intact(depth < _MAX_NESTING, "the document is nested too deeply")
        marker = self._take(1)[0]
        if marker in _NUMBERS:
            return self._numbers(marker, 1)[0].item()
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        if marker == ord("S"):
            return self._text()
        if marker == ord("["):
            return self._array(depth + 1)
        check_intact(marker == ord("{"), "a value is garbled")
        pairs = []
        while not self._skips(b"}"):
            pairs.append((self._text(), self.value(depth + 1)))
        return unique_keys(pairs)

    def _array(self, depth: int) -> Any:
        if self._skips(b"$"):
            marker = self._take(1)[0]
            check_intact(marker in _NUMBERS and self._skips(b"#"), "an array has no type or length")
            return self._numbers(marker, self._length())
        if self._skips(b"#"):
            return [self.value(depth) for _ in range(self._length())]
        values = []
        while not self._skips(b"]"):
            values.append(self.value(depth))
        return values

    def _numbers(self, marker: int, count: int) -> Any:
        return np.frombuffer(self._take(count * _NUMBERS[marker].itemsize), _NUMBERS[marker])

    def _text(self) -> str:
        return str(self._take(self._length()), "utf-8")

    def _length(self) -> int:
        start, self.position = self.position, self.position + _LENGTH.size
        check_intact(self.position <= len(self.data), "the file is cut short")
        marker, length = _LENGTH.unpack_from(self.data, start)
        check_intact(marker == b"L" and length <= len(self.data), "a length is garbled")
        return int(length)

    def _skips(self, marker: bytes) -> bool:
        found = self.data.startswith(marker, self.position)
        self.position += found
        return found

    def _take(self, count: int) -> bytes:
        self.position += count
        check_intact(self.position <= len(self.data), "the file is cut short")
        return self.data[self.position - count : self.position]
