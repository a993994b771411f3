"""SurvEMVS in slow NumPy, one line an equation of Duan et al. (2018), with no partial updates."""

import numpy as np
from scipy.optimize import brentq
from scipy.stats import norm


def weibull_likelihood(y, eta, shape, weight=1.0, entry=0.0):
    """The log-likelihood of the cumulative hazard exp(eta) * time^shape."""
    log_hazard = np.log(shape) + (shape - 1) * np.log(y["time"]) + eta
    return np.sum(weight * (y["event"] * log_hazard - np.exp(eta) * (y["time"] ** shape - entry**shape)))


def slow_em(Z, y, coef, sigma2, v0, v1, n_unpenalized, iterations):
    """Sweep the standardised columns Z from left to right. Returns the iterates, then the last's parts."""
    event, time, coef, theta = y["event"], y["time"], coef.copy(), 0.5
    p, penalized, log_time = Z.shape[1] - n_unpenalized, slice(n_unpenalized, None), np.log(y["time"])

    def expected(shape):
        hazard = np.exp(Z @ coef) * time**shape
        return hazard * event.sum() / hazard.sum()

    def shape_gradient(shape):
        return event.sum() / shape + (event - expected(shape)) @ log_time

    def inclusion():  # equation 3
        slab = theta * norm.pdf(coef[penalized], scale=np.sqrt(sigma2 * v1))
        return slab / (slab + (1 - theta) * norm.pdf(coef[penalized], scale=np.sqrt(sigma2 * v0)))

    shape, iterates = brentq(shape_gradient, 0.01, 20, xtol=1e-14), [coef.copy()]
    for _ in range(iterations):
        probability = inclusion()
        d = (1 - probability) / v0 + probability / v1  # equation 4
        precision, mu = np.r_[np.zeros(n_unpenalized), d / sigma2], expected(shape)
        for j, z in enumerate(Z.T):  # equations 5 and 6
            step = (z @ (event - mu) - precision[j] * coef[j]) / (mu @ z**2 + precision[j])
            step = np.clip(step, -1 / np.abs(z).max(), 1 / np.abs(z).max())
            coef[j] += step
            mu *= np.exp(step * z)
        variance = np.cov(log_time, aweights=expected(shape), ddof=0)
        shape += shape_gradient(shape) / (event.sum() * (1 / shape**2 + variance))  # equation 7
        sigma2 = (coef[penalized] ** 2 @ d + 1) / (p + 3)  # equation 8
        theta = probability.sum() / p  # equation 9
        iterates.append(coef.copy())
    eta = np.log(expected(shape) / time**shape)
    parts = {"shape_": shape, "sigma2_": sigma2, "theta_": theta}
    return np.array(iterates), inclusion(), parts | {"log_likelihood_": weibull_likelihood(y, eta, shape)}
