import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sksurv.util import Surv

from cox_cases import data_d, frozen, reference_data, slow_likelihood
from sparsehazard import concordance, partial_likelihood
from sparsehazard.inputs.target import check_target
from sparsehazard.kernels import jit
from sparsehazard.likelihood.cox import CoxLikelihood


@pytest.mark.parametrize(
    ("ties", "coef", "null", "best"),
    [
        ("breslow", (0.872859, 0.726957), -15.331401, -13.782574),
        ("efron", (0.903321, 0.809802), -15.081940, -13.456031),
    ],
)
def test_values_on_d(ties, coef, null, best):
    X, y = data_d()
    assert partial_likelihood(y, np.zeros(12), ties=ties) == pytest.approx(null, abs=1e-6)
    assert partial_likelihood(y, X @ coef, ties=ties) == pytest.approx(best, abs=1e-6)


def test_cvpl_of_fixed_coefficients_on_d():
    X, y = data_d()
    whole = partial_likelihood(y, X[:, 0], ties="breslow")
    training = [partial_likelihood(y, X[:, 0], ties="breslow", sample_weight=np.arange(12) % 3 != k) for k in range(3)]
    assert 3 * whole - sum(training) == pytest.approx(-21.499806, abs=1e-6)


def random_problem(seed, n, features):
    rng = np.random.default_rng(seed)
    y = Surv.from_arrays(rng.random(n) < 0.7, rng.integers(1, n // 2 + 2, n))
    options = {
        "weight": rng.choice([0, 0.5, 1, 3], n),
        "strata": rng.integers(0, 3, n),
        "entry": y["time"] - rng.integers(1, n, n),
    }
    return rng, y, {name: value if name in features else None for name, value in options.items()}


PROBLEMS = {
    "seed": st.integers(0, 2**32),
    "n": st.integers(2, 40),
    "ties": st.sampled_from(["efron", "breslow"]),
    "features": st.sets(st.sampled_from(["weight", "strata", "entry"])),
}


@given(spread=st.sampled_from([1, 10, 300, 1e5]), **PROBLEMS)
def test_matches_the_slow_twin_for_any_linear_predictor(seed, n, ties, features, spread):
    rng, y, options = random_problem(seed, n, features)
    eta = spread * rng.normal(size=n)
    likelihood = CoxLikelihood(check_target(y, *options.values()), ties)
    pl, gradient, _ = likelihood.derivatives(eta[likelihood.order])
    slow_pl, slow_gradient = slow_likelihood(y, eta, ties, **options)
    assert pl == pytest.approx(slow_pl, abs=1e-8 * spread)
    np.testing.assert_allclose(gradient, slow_gradient[likelihood.order], atol=1e-7)


@given(spread=st.sampled_from([1, 300]), **PROBLEMS)
def test_information_is_the_slope_of_the_gradient(seed, n, ties, features, spread):
    rng, y, options = random_problem(seed, n, features)
    eta, direction = spread * rng.normal(size=n), rng.normal(size=n)
    likelihood = CoxLikelihood(check_target(y, *options.values()), ties)
    order = likelihood.order
    below, above = (slow_likelihood(y, eta + h * direction, ties, **options)[1] for h in (-1e-4, 1e-4))
    product = likelihood.derivatives(eta[order], direction[None, order])[2][0]
    np.testing.assert_allclose(product, (below - above)[order] / 2e-4, atol=1e-5)


def test_exp_and_log_are_exact_to_the_last_digits():
    x = np.linspace(-700, 700, 2001)
    np.testing.assert_allclose([jit.exp(v) for v in x], np.exp(x), rtol=5e-16)
    np.testing.assert_allclose([jit.log(v) for v in np.exp(x)], x, rtol=5e-16, atol=1e-16)
    assert jit.exp(-np.inf) == 0


@pytest.mark.parametrize("version", ["untied", "tied"])
@pytest.mark.parametrize("scores", ["continuous", "tied_scores"])
def test_concordance_matches_r(version, scores):
    expected = frozen(f"survival_{version}")["concordance"][scores]
    assert concordance(reference_data(version)[1], expected["score"]) == pytest.approx(expected["concordance"])


def test_concordance_on_d_and_without_a_comparable_pair():
    X, y = data_d()
    assert concordance(y, X[:, 0]) == 0.74
    assert np.isnan(concordance(Surv.from_arrays([False, False, True], [1, 2, 3]), [1, 2, 3]))
