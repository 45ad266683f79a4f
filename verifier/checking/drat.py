"""A checker for DRAT proofs in which every lemma follows by unit propagation (RUP).

A lemma is accepted if assuming all its literals false leads to a conflict. Every accepted lemma is
thus implied by the formula, so a deletion can only make the check harder, never unsound.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Array, Bools, Ints, starts_of
from forest_encodings.errors import InputError
from forest_encodings.kernel import kernel, lean_kernel

_SPACE, _MINUS, _ZERO, _NINE, _DELETE = b" -09d"
_STEPS_AT_ONCE = 20_000
_REFUTED, _REJECTED, _GOING = range(3)
_END = -1


class ClauseList(NamedTuple):
    start: Ints
    literals: Ints
    deleted: Bools


class _State(NamedTuple):
    """Literal `l` is stored at `2 * abs(l) + (l < 0)`, so `^ 1` negates."""

    start: Ints
    literals: Ints
    deleted: Bools
    true: Bools
    trail: Ints
    #: Clause `c` has the watches `2c` and `2c + 1`, chained by the literal that they watch.
    watched: Ints
    next_watch: Ints
    first_watch: Ints
    #: Clauses in use, chained by hash.
    next_alike: Ints
    first_alike: Ints
    trail_size: Ints


def as_clause_list(clauses: Sequence[Sequence[int]]) -> ClauseList:
    start = starts_of(np.fromiter(map(len, clauses), np.int64, len(clauses)))
    literals = np.fromiter(chain.from_iterable(clauses), np.int32, start[-1])
    return ClauseList(start, literals, np.zeros(len(clauses), np.bool_))


def parse(text: bytes) -> ClauseList:
    """The lines of a DRAT proof, or of a DIMACS formula after its header."""
    found, bad_byte = _parse(np.frombuffer(text + b"\n", np.uint8))
    if bad_byte >= 0:
        line = text.count(b"\n", 0, bad_byte) + 1
        raise InputError(f"line {line} is not a clause; the file is damaged")
    return found


def refutes(proof: ClauseList, formula: ClauseList, n_variables: int) -> bool:
    literals = np.concatenate([formula.literals, proof.literals])
    if np.abs(literals).max(initial=0) > n_variables:
        return False
    n_given, n_clauses = len(formula.deleted), len(formula.deleted) + len(proof.deleted)
    state = _State(
        np.r_[formula.start, proof.start[1:] + formula.start[-1]],
        2 * np.abs(literals) + (literals < 0),
        np.r_[formula.deleted, proof.deleted],
        np.zeros(2 * n_variables + 2, np.bool_),
        np.empty(n_variables + 1, np.int32),
        np.zeros(2 * n_clauses, np.int32),
        np.empty(2 * n_clauses, np.int32),
        np.full(2 * n_variables + 2, _END, np.int32),
        np.empty(n_clauses, np.int32),
        np.full(n_clauses + 1, _END, np.int32),
        np.zeros(1, np.int64),
    )
    for first in range(0, n_clauses, _STEPS_AT_ONCE):  # in slices, so that Ctrl-C is heard
        outcome = _check(state, first, min(first + _STEPS_AT_ONCE, n_clauses), n_given)
        if outcome != _GOING:
            return outcome == _REFUTED
    return False


@kernel
def _parse(text: Array) -> tuple[ClauseList, int]:
    room = len(text) // 2 + 1
    start, literals = np.zeros(room + 1, np.int64), np.empty(room, np.int32)
    deleted = np.zeros(room, np.bool_)
    clauses = size = value = 0
    sign, in_number, bad_byte = 1, False, -1
    for place, byte in enumerate(text):
        if _ZERO <= byte <= _NINE and value < 2**26:
            value, in_number = 10 * value + byte - _ZERO, True
        elif byte <= _SPACE and in_number:
            if value:
                literals[size] = sign * value
                size += 1
            else:
                clauses += 1
                start[clauses] = size
            sign, value, in_number = 1, 0, False
        elif byte == _MINUS and not in_number:
            sign = -1
        elif byte == _DELETE and not in_number and size == start[clauses]:
            deleted[clauses] = True
        elif byte > _SPACE:
            bad_byte = place
            break
    return ClauseList(start[: clauses + 1], literals[: start[clauses]], deleted[:clauses]), bad_byte


@lean_kernel
def _check(state: _State, first: int, end: int, n_given: int) -> int:
    for clause in range(first, end):
        if state.deleted[clause]:
            _delete(state, clause)
        elif clause >= n_given and not _is_implied(state, clause):
            return _REJECTED
        elif not _add(state, clause):
            return _REFUTED
    return _GOING


@lean_kernel
def _assign(state: _State, literal: int) -> None:
    state.true[literal], state.trail[state.trail_size[0]] = True, literal
    state.trail_size[0] += 1


@lean_kernel
def _is_implied(state: _State, clause: int) -> bool:
    before, conflict = state.trail_size[0], False
    for entry in range(state.start[clause], state.start[clause + 1]):
        literal = state.literals[entry]
        conflict |= state.true[literal]
        if not (state.true[literal] or state.true[literal ^ 1]):
            _assign(state, literal ^ 1)
    conflict = conflict or not _propagate(state, before)
    for place in range(before, state.trail_size[0]):
        state.true[state.trail[place]] = False
    state.trail_size[0] = before
    return conflict


@lean_kernel
def _add(state: _State, clause: int) -> bool:
    """False if the clauses now contradict each other."""
    one = other = 0
    for entry in range(state.start[clause], state.start[clause + 1]):
        literal = state.literals[entry]
        if state.true[literal]:
            return True
        if not state.true[literal ^ 1] and literal != one:
            one, other = literal, one
    if one == 0:
        return False
    if other == 0:
        _assign(state, one)
        return _propagate(state, state.trail_size[0] - 1)
    _watch(state, 2 * clause, one)
    _watch(state, 2 * clause + 1, other)
    bucket = _hash(state, clause) % len(state.first_alike)
    state.next_alike[clause], state.first_alike[bucket] = state.first_alike[bucket], clause
    return True


@lean_kernel
def _watch(state: _State, watch: int, literal: int) -> None:
    state.watched[watch] = literal
    state.next_watch[watch], state.first_watch[literal] = state.first_watch[literal], watch


@lean_kernel
def _propagate(state: _State, done: int) -> bool:
    """False on a conflict."""
    while done < state.trail_size[0]:
        false = state.trail[done] ^ 1
        done += 1
        previous, watch = _END, state.first_watch[false]
        while watch != _END:
            clause, following = watch >> 1, state.next_watch[watch]
            other, replacement = state.watched[watch ^ 1], 0
            if not (state.true[other] or state.deleted[clause]):
                for entry in range(state.start[clause], state.start[clause + 1]):
                    literal = state.literals[entry]
                    if literal != other and not state.true[literal ^ 1]:
                        replacement = literal
                        break
                if replacement == 0:
                    if state.true[other ^ 1]:
                        return False
                    _assign(state, other)
            if replacement == 0 and not state.deleted[clause]:
                previous = watch
            elif previous == _END:
                state.first_watch[false] = following
            else:
                state.next_watch[previous] = following
            if replacement:
                _watch(state, watch, replacement)
            watch = following
    return True


@lean_kernel
def _hash(state: _State, clause: int) -> int:
    """The same for any order of the literals."""
    code = np.uint64(0)
    for entry in range(state.start[clause], state.start[clause + 1]):
        mixed = np.uint64(state.literals[entry]) * np.uint64(0x9E3779B97F4A7C15)
        code += (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return int(np.int64(code >> np.uint64(1)))


@lean_kernel
def _delete(state: _State, step: int) -> None:
    code = _hash(state, step)
    clause = state.first_alike[code % len(state.first_alike)]
    while clause != _END and (state.deleted[clause] or _hash(state, clause) != code):
        clause = state.next_alike[clause]
    if clause != _END:
        state.deleted[clause] = True
