"""Boosters as they were saved. Their libraries see the bytes only after a reader checked them.

A pickle builds these in place of the real Booster, whose `__setstate__` is native code.
"""

from typing import Any


class SavedXGBoost:
    def __init__(self, data: bytes) -> None:
        self.data, self.pickled = data, False

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.data, self.pickled = bytes(memoryview(state["handle"])), True


class SavedLightGBM:
    def __init__(self, text: str) -> None:
        self.text, self.best_iteration = text, 0

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.text = state["_handle" if "_handle" in state else "handle"]
        self.best_iteration = state["best_iteration"]
