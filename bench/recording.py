"""A workload on disk: a SavedModel, its inputs, and the outputs that TensorFlow gave."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

FOLDER = Path(__file__).resolve().parent.parent / "build/bench"
SIGNATURE = "step"

# More than one, so that what a call writes to the variables is checked too.
CHECKED_CALLS = 3
TOLERANCE = 1e-3


class Recording:
    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = FOLDER / name
        self.model = self.folder / "model"
        self.bundle = self.folder / "bundle"
        self._index = self.folder / "index.json"

    def save(self, title: str, version: str, calls: list[Arrays], outputs: list[Arrays]) -> None:
        for kind, series in {"inputs": calls, "outputs": outputs}.items():
            for call, arrays in enumerate(series):
                np.savez(self.folder / f"{kind}{call}.npz", allow_pickle=False, **arrays)
        # The index goes last, so that a recording that was cut short is made again.
        self._index.write_text(
            json.dumps({"title": title, "version": version, "calls": len(calls)})
        )

    @property
    def index(self) -> dict[str, Any]:
        return dict(json.loads(self._index.read_text())) if self._index.exists() else {}

    def inputs(self, call: int = 0) -> Arrays:
        return self._read("inputs", call)

    def check(self, call: int, outputs: Arrays) -> None:
        for name, expected in self._read("outputs", call).items():
            # Relative to the largest element: random weights can make a whole output tiny.
            np.testing.assert_allclose(
                outputs[name],
                expected,
                rtol=0,
                atol=TOLERANCE * np.abs(expected).max(),
                equal_nan=False,
                strict=True,
                err_msg=f"output '{name}' of call {call} is not what TensorFlow gave",
            )

    def _read(self, kind: str, call: int) -> Arrays:
        with np.load(self.folder / f"{kind}{call}.npz") as arrays:
            return dict(arrays)
