"""The training matrix as bounded, centred scores."""

import numpy as np

from sparsehazard.estimators.ridge.columns import centred_rows, column_parts, covariate_unit, inverse
from sparsehazard.inputs.target import Data
from sparsehazard.kernels.arrays import Floats, Indices
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.preprocessing.robust import QuantileScores, broken_line


class Scores:
    """Row i of `Z` is (the score of X's column `column[i]` - `mean[i]`) * `scale[i]`. The covariates come first.

    Features start as ranks. `slope` is each score's least-squares slope on its column, whose mean is `value_mean`.
    """

    def __init__(self, data: Data, likelihood: CoxLikelihood, column: Indices) -> None:
        self.X, self.likelihood, self.column = data.X, likelihood, column
        self.transform = QuantileScores()
        self.transform._learn(data.X)
        self.transform.make_linear(data.X, data.unpenalized)
        self.transform.n_features_in_ = column.size
        if data.names is not None:
            self.transform.feature_names_in_ = data.names.to_numpy(dtype=object)

        self.Z = np.empty(data.X.shape[::-1])
        self.mean, self.sd, self.slope, self.value_mean = np.empty((4, column.size))
        self._fill(np.arange(column.size))
        self._last_normal: dict[int, Floats] = {}
        covariates = slice(data.unpenalized.size)
        self.scale = np.ones(column.size)
        self.scale[covariates] = inverse(covariate_unit(self.Z[covariates], self.sd[covariates]))
        self.Z[covariates] *= self.scale[covariates, None]

    def _fill(self, rows: Indices) -> None:
        share = self.likelihood.weight[0] / self.likelihood.weight[0].sum()
        for part, values in column_parts(self.X, self.column[rows]):
            at = rows[part]
            scores = self.transform._map(values, self.column[at])
            self.Z[at], self.mean[at], self.sd[at] = centred_rows(scores, self.likelihood)
            self.value_mean[at] = share @ values
            values -= self.value_mean[at]
            scores -= self.mean[at]
            variance = share @ values**2
            self.slope[at] = share @ (values * scores) / np.where(variance > 0, variance, 1)

    def normal(self, rows: Indices) -> Floats:
        """These rows as centred normal scores. Most were asked for in the last call too, and are kept from it."""
        known = self._last_normal
        new = np.setdiff1d(rows, list(known))
        for part, values in column_parts(self.X, self.column[new]):
            knots = self.transform.knots_[:, self.column[new[part]]]
            scores = centred_rows(broken_line(values, knots, np.ones(knots.shape[1])), self.likelihood)[0]
            known |= zip(new[part].tolist(), scores, strict=True)
        result = np.array([known[row] for row in rows.tolist()])
        self._last_normal = dict(zip(rows.tolist(), result, strict=True))
        return result

    def blend(self, on_ranks: Floats, on_normal: Floats) -> Floats:
        """Change the scores so that one coefficient a column stands for its two, and return those coefficients.

        Where the two differ in sign the larger one's scores serve, since a blend must stay bounded.
        """
        coef = on_ranks + on_normal
        rows = np.flatnonzero(on_normal * coef)
        self.transform.normality_[self.column[rows]] = np.clip(on_normal[rows] / coef[rows], 0, 1).round(3)
        self._fill(rows)
        return coef

    def in_input_order(self, values: Floats) -> Floats:
        result = np.empty(values.size)
        result[self.column] = values
        return result
