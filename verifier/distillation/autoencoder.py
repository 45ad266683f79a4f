"""The paper's generator: SMOTE, class by class, in the latent space of a 3-layer autoencoder."""

import math
import warnings

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor

from forest_encodings.arrays import Array, Ints
from verifier.distillation.columns import Columns
from verifier.distillation.generators import STEP_RANGE, Neighbours, Random
from verifier.distillation.waiting import run_aside
from verifier.support.deadline import Deadline

_LATENT_UNITS = 32
_SMOTE_NEIGHBOURS = 5
_BATCH = 200
# A count of updates, not of epochs, so that small tables are trained as well as large ones.
_UPDATES = 3000


class LatentSmote:
    """Two-valued tables get a sigmoid output, cut at one half. Others get a linear one."""

    def __init__(
        self, rows: Array, labels: Ints, columns: Columns, random: Random, deadline: Deadline
    ) -> None:
        self._rows, self._columns = rows, columns
        self._binary = bool(columns.two_valued.all()) and rows.shape[1] > 1
        # A multilabel MLPClassifier needs signed targets: it trains on garbage with uint8.
        targets = (rows > columns.low).astype(int) if self._binary else columns.standardised(rows)
        inputs = targets.astype(np.float32)
        epochs = math.ceil(_UPDATES / math.ceil(len(rows) / _BATCH))
        network = (MLPClassifier if self._binary else MLPRegressor)(
            hidden_layer_sizes=(_LATENT_UNITS,),
            batch_size=min(_BATCH, len(rows)),
            max_iter=epochs,
            n_iter_no_change=epochs,
            random_state=np.random.RandomState(random.integers(2**32)),
        )
        with warnings.catch_warnings(action="ignore"):  # that the loss is still falling
            run_aside("autoencoder", lambda: network.fit(inputs, targets), deadline)
        self._latent = np.maximum(inputs @ network.coefs_[0] + network.intercepts_[0], 0)
        self._weights, self._bias = network.coefs_[1], network.intercepts_[1]
        self._neighbours = Neighbours(self._latent, labels, _SMOTE_NEIGHBOURS)

    def __call__(self, count: int, random: Random) -> Array:
        columns = self._columns
        chosen = random.integers(len(self._rows), size=count)
        start = self._latent[chosen]
        end = self._latent[self._neighbours.draw(chosen, random)]
        step = random.uniform(*STEP_RANGE, (count, 1)).astype(np.float32)
        output = (start + step * (end - start)) @ self._weights + self._bias
        if self._binary:
            low, high = columns.low.astype(columns.dtype), columns.high.astype(columns.dtype)
            made = np.where(output > 0, high, low)
        else:
            made = columns.from_standardised(output)
        if columns.has_missing.any():
            made[np.isnan(self._rows[chosen])] = np.nan
        return made
