"""CSV files as people save them. pandas parses; this module finds where the table starts."""

import codecs
import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from forest_encodings.errors import InputError
from verifier.tables.cells import is_number

_SEPARATORS = "\t;|,"  # the comma comes last, since it may also be a decimal mark
_SAMPLE_LINES = 60
_MISSING = ["", "NA", "N/A", "n/a", "na", "NaN", "nan", "NAN", "-nan", "null", "NULL", "#N/A", "?"]
_EMPTY_ROW = re.compile(rb'\n[ \t;|,"]+(?=\n|\Z)')
_COMMA_NUMBER = re.compile(r"[+-]?\d*,\d+([eE][+-]?\d+)?")
_POINT_NUMBER = re.compile(r"[+-]?\d*\.[\d.,]+")
_GROUPED_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def read_csv(path: Path) -> Any:
    """A data frame whose columns are numbered if the file has no header."""
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    try:
        return _parse(data.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
    except UnicodeDecodeError as error:
        raise InputError("the text is not UTF-8; save it as 'CSV UTF-8'") from error


def _lines(data: bytes) -> Iterator[str]:
    return map(bytes.decode, io.BytesIO(data))


def _parse(data: bytes) -> Any:
    separator, records = _sample(list(islice(_lines(data), _SAMPLE_LINES)))
    if not records:
        return pd.DataFrame()
    width = _usual_width(records)
    while len(records) > 1 and _is_title(records[0][1], records[1][1], width):
        records.pop(0)
    (first_line, first), body = records[0], [cells for _, cells in records[1:]]
    has_header = _is_header(first, body)
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        frame = pd.read_csv(
            io.BytesIO(_EMPTY_ROW.sub(b"", data.split(b"\n", first_line)[-1])),
            sep=separator,
            decimal=_decimal_mark(body if has_header else [first, *body], separator),
            header=None,
            skiprows=int(has_header),
            names=range(max(width, len(first))),
            skipinitialspace=True,
            keep_default_na=False,
            na_values=_MISSING,
        )
    _check_widths(data, separator, frame, first_line)
    return _tidy(frame, first if has_header else None)


def _sample(lines: list[str]) -> tuple[str, list[tuple[int, list[str]]]]:
    """The separator, and the first records that hold anything, each with its line number."""

    def records(separator: str) -> list[tuple[int, list[str]]]:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        found, line = [], 0
        for cells in reader:
            if any(cell.strip() for cell in cells):
                found.append((line, [cell.strip() for cell in cells]))
            line = reader.line_num
        return found

    for separator in _SEPARATORS:
        found = records(separator)
        if found and _usual_width(found) > 1:
            break
    return separator, found


def _usual_width(records: list[tuple[int, list[str]]]) -> int:
    return Counter(len(cells) for _, cells in reversed(records)).most_common(1)[0][0]


def _is_value(cell: str) -> bool:
    return (
        cell in _MISSING or is_number(cell.replace(",", ".")) or cell.lower() in ("true", "false")
    )


def _is_title(cells: list[str], following: list[str], width: int) -> bool:
    filled = [cell for cell in cells if cell]
    if all(map(_is_value, filled)):
        return False
    if len(cells) < width:  # a header that is only short of an index column is still a header
        return len(cells) < width - 1 or len(filled) == 1 or _is_header(following, [])
    return len(filled) == 1 and (_is_header(following, []) or (width > 1 and bool(cells[0])))


def _is_header(cells: list[str], body: list[list[str]]) -> bool:
    """Words above numbers or, as pandas writes unnamed columns, 0, 1, 2 and so on."""
    counting = [str(position) for position in range(len(cells))]
    if cells == ["", *counting[:-1]] or not any(map(_is_value, filter(None, cells))):
        return True
    if cells == counting and len(cells) > 2:
        if any("." in cell or "," in cell for row in body for cell in row):
            return True
        raise InputError("the first row, 0, 1, 2..., may be a header or data; name the columns")
    return any(
        not _is_value(cell) and all(_is_value(row[i]) for row in body if i < len(row))
        for i, cell in enumerate(cells)
        if body
    )


def _decimal_mark(body: list[list[str]], separator: str) -> str:
    with_comma = [cell for row in body for cell in row if _COMMA_NUMBER.fullmatch(cell)]
    if not with_comma:
        return "."
    for cell in (cell for row in body for cell in row if _POINT_NUMBER.fullmatch(cell)):
        raise InputError(
            f"{cell!r} and {with_comma[0]!r} mix points and commas; leave out marks for thousands"
        )
    if separator != ";" and all(map(_GROUPED_NUMBER.fullmatch, with_comma)):
        raise InputError(
            f"in {with_comma[0]!r} the comma may mark decimals or thousands; use a decimal point"
        )
    return ","


def _check_widths(data: bytes, separator: str, frame: Any, first_line: int) -> None:
    """pandas pads a short row with NaN, which would pass for a missing value."""
    if isinstance(frame.index, pd.RangeIndex) and not frame.iloc[:, -1].hasnans:
        return
    reader = csv.reader(islice(_lines(data), first_line, None), delimiter=separator)
    filled = (cells for cells in reader if any(cell.strip() for cell in cells))
    for cells in islice(filled, 1, None):
        if len(cells) != frame.shape[1]:
            raise InputError(
                f"line {first_line + reader.line_num} has {len(cells)} cells, but the table has "
                f"{frame.shape[1]} columns; complete or remove that line"
            )


def _tidy(frame: Any, header: list[str] | None) -> Any:
    """Drop a saved index and padding columns, and attach the names."""
    if header is None:
        filled = frame.columns[frame.notna().any()]
        return frame.loc[:, : filled.max()] if len(filled) else frame
    names = [""] * (frame.shape[1] - len(header)) + header
    kept = [
        i
        for i, name in enumerate(names)
        if not (name in ("", "Unnamed: 0") and (i == 0 or frame[i].isna().all()))
    ]
    names = [names[i] for i in kept]
    numbered = names == [str(position) for position in range(len(names))]
    return frame[kept].set_axis(range(len(names)) if numbered else names, axis="columns")
