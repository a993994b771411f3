import importlib.util
import re
import shutil
import warnings
from dataclasses import replace

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

from hazardbench import plugins
from hazardbench.errors import UserError
from hazardbench.evaluation.pipeline import Fitter
from hazardbench.evaluation.probing import probe
from hazardbench.learners import BUILTINS, adapt, method_keys, resolve
from hazardbench.learners.coxnet import coxnet
from hazardbench.metrics import find_metric
from hazardbench.records import Wanted
from hazardbench.scenarios import make_replicate
from hazardbench.study import MethodSpec, load_study
from small_studies import SCENARIO, methods, write_study
from sparsehazard import CoxLasso, CoxPH, GroupSpikeSlabCox

needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="Rscript is not on the PATH")
PROGRAMS = {"glmnet", "r-glmnet"}


@pytest.fixture
def data(tmp_path):
    return make_replicate(write_study(tmp_path, SCENARIO + methods("lasso")).scenarios[0], 1, 1)


def fit(method, data, curves=False, folder=None):
    learner = resolve(method, folder) if isinstance(method, MethodSpec) else adapt(method)
    return Fitter(data.data, Wanted(frozenset(["curves"] * curves))).fit(learner, data.splits[0])


def spec(use, **fields):
    return MethodSpec(name="m", use=use, **fields)


@pytest.mark.parametrize("name", [name for name in BUILTINS if name not in PROGRAMS])
def test_each_builtin_passes_the_plug_in_check_and_has_its_rows(name, data, tmp_path):
    assert probe(spec(name, params={"n_estimators": 5} if name in ("forest", "boosting") else {})) == []
    before = data.X.copy()  # Built-ins are given views of it.
    assert list(fit(spec(name), data, folder=tmp_path)) == list(BUILTINS[name].rows)
    assert np.array_equal(data.X, before)


def test_the_lasso_is_tuned_on_the_splits_folds_and_coxnet_agrees(data, tmp_path):
    split = data.splits[0]
    direct = CoxLasso(cv=split.folds).fit(data.X[split.train], data.y[split.train])
    rows = fit(spec("lasso"), data, folder=tmp_path)
    np.testing.assert_allclose(rows["min"].risk, direct.predict(data.X[split.test]), atol=1e-9)
    np.testing.assert_allclose(rows["1se"].coef, direct.with_rule("1se").coef_, atol=1e-9)
    np.testing.assert_allclose(fit(spec("coxnet"), data, folder=tmp_path)[""].coef, direct.coef_, atol=0.05)


def test_attributes_are_recorded_and_groups_can_be_withheld(data, tmp_path):
    split = data.splits[0]
    direct = GroupSpikeSlabCox(s0=0.05, cv=None).fit(data.X[split.train], data.y[split.train])
    method = spec("gsslasso", params={"s0": 0.05, "groups": False, "cv": False}, record=["s0", "prior_scale[5]"])
    extras = fit(method, data, folder=tmp_path)[""].extras
    assert extras == pytest.approx({"seconds": extras["seconds"], "s0": 0.05, "prior_scale[5]": direct.prior_scale_[4]})


def test_coefficients_alone_give_centred_risks_and_the_cox_curves(data):
    from_model = fit(lambda X, y: CoxPH(ties="breslow").fit(X, y), data, curves=True)[""]
    from_coef = fit(lambda: {"coef": from_model.coef}, data, curves=True)[""]
    assert from_coef.log_hazard and abs(from_coef.train_risk.mean()) < 1e-12
    np.testing.assert_allclose(from_coef.risk, from_model.risk, atol=1e-9)
    np.testing.assert_allclose(from_coef.survival, from_model.survival, atol=1e-9)
    assert fit(lambda: {"coef": from_model.coef}, data)[""].survival is None


def test_a_method_that_changes_its_input_changes_nothing_else(data):
    def vandal(X, y, X_test, folds, groups, truth):
        for array in (X, y["time"], X_test, folds, groups["g1"], truth):
            array[:] = 0
        return {"coef": np.arange(8.0) + np.random.rand()}

    before = fit(CoxLasso, data)[""]
    first, second = (fit(vandal, data)[""] for _ in range(2))
    assert first.risk.any() and np.array_equal(first.risk, second.risk)
    assert np.array_equal(fit(CoxLasso, data)[""].risk, before.risk)
    assert data.truth.any() and data.groups["g1"].any()


def test_an_estimator_that_changes_its_input_in_predict_changes_nothing_else(data):
    class Vandal(CoxPH):
        def predict(self, X):
            risk = super().predict(X)
            X[:] = 0
            return risk

    before = data.X.copy()
    fit(Vandal, data, curves=True)
    assert np.array_equal(data.X, before)


def test_a_search_stands_for_its_best_estimator(data):
    search = GridSearchCV(CoxPH(), {"ties": ["efron", "breslow"]}, cv=2)
    assert np.array_equal(fit(lambda X, y: search.fit(X, y), data)[""].coef, search.best_estimator_.coef_)


def test_groups_follow_the_columns_that_a_preparation_keeps(data):
    def method(groups, unpenalized):
        assert {name: list(columns) for name, columns in groups.items()} == {"g2": [0, 1]}
        assert list(unpenalized) == [1]
        return {"coef": [1, 2]}

    X = np.zeros((100, 8))
    X[:, 5] = 20
    result = fit(method, replace(data, data=replace(data.data, X=X, prepare=("expression",), unpenalized=(7,))))[""]
    assert list(result.coef) == [0, 0, 0, 0, 0, 1, 0, 2] and list(np.flatnonzero(result.selected)) == [5]


def test_a_convergence_warning_marks_the_fit(data):
    def method():
        warnings.warn("stopped early", ConvergenceWarning, stacklevel=1)
        return {"coef": np.ones(8)}

    with pytest.warns(ConvergenceWarning):
        assert not fit(method, data)[""].converged


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"coef": np.ones(7)}, "coef has shape (7,), but needs one value for each column: (8,)"),
        ({"risk": np.ones(60)}, "risk has shape (60,), but needs one value for each test row: (40,)"),
        ({"coef": np.full(8, np.nan)}, "coef holds missing or infinite values"),
        ({"selected": np.arange(8)}, "not a list of positions"),
        ({"inclusion": np.full(8, 2)}, "must hold probabilities"),
        ({"beta": np.ones(8)}, "returned 'beta'"),
        ({}, "gave none of"),
        (np.ones(8), "not a dict or a fitted estimator"),
    ],
)
def test_a_wrong_answer_is_named(data, answer, message):
    with pytest.raises(UserError, match=re.escape(message)):
        fit(lambda: answer, data)


@pytest.mark.parametrize(
    ("answer", "finding"),
    [
        ('{"risk": np.exp(-X_test @ truth)}', "m: its risks are reversed"),
        ('{"coef": -truth, "risk": X_test @ truth}', "m: its coefficients have the wrong sign"),
        ('{"coef": truth[:, None]}', "coef has shape (60, 1)"),
        ('{"coef": truth * np.random.default_rng().uniform(1, 2)}', "m: two fits of the same data differ"),
    ],
)
def test_the_plug_in_check_points_out_faults(tmp_path, answer, finding):
    (tmp_path / f"{tmp_path.name}.py").write_text(f"import numpy as np\ndef f(X_test, truth): return {answer}")
    [found] = probe(spec(f"{tmp_path.name}:f"), tmp_path)
    assert finding in found


def test_a_key_follows_parameters_code_and_helpers_but_no_comment(tmp_path):
    def key(helper="TOP = 1", comment="", **params):
        (tmp_path / "keyed.py").write_text(f"{comment}\ndef f():\n    from keyed_helper import TOP")
        (tmp_path / "keyed_helper.py").write_text(helper)
        return method_keys([spec("keyed:f", params=params)], tmp_path)["m"]

    assert key() == key(comment="# a remark")
    assert len({key(), key(helper="TOP = 2"), key(top=3)}) == 3


@pytest.mark.parametrize("file", ["my-method.py", "02_method.py", "subfolder/mine.py"])
def test_any_file_that_can_be_loaded_is_covered_by_its_key(tmp_path, file):
    def key(value):
        (tmp_path / file).write_text(f"def f():\n    return {value}")
        return method_keys([spec(f"{file}:f")], tmp_path)["m"]

    (tmp_path / "subfolder").mkdir()
    assert key(1) != key(2)
    assert resolve(spec(f"{file}:f"), tmp_path).function() == find_metric(f"{file}:f", tmp_path).function() == 2


def test_a_file_named_like_a_module_of_python_is_refused(tmp_path):
    (tmp_path / "code.py").write_text("def f(): ...")
    with pytest.raises(UserError, match="rename it"):
        method_keys([spec("code:f")], tmp_path)


def test_a_builtins_key_covers_its_solver_and_no_other_estimator(tmp_path):
    copy = shutil.copytree(
        importlib.util.find_spec("sparsehazard").submodule_search_locations[0], tmp_path / "sparsehazard"
    )

    def keys_after_editing(file):
        with (copy / file).open("a") as source:
            source.write("\nEDITED = True\n")
        return np.array([method_keys([spec(name)], tmp_path)["m"] for name in ("lasso", "gsslasso")])

    before = keys_after_editing("py.typed")
    assert list(keys_after_editing("estimators/spike_slab.py") != before) == [False, True]
    assert all(keys_after_editing("likelihood/cox.py") != before)


def test_a_plug_in_that_cannot_be_called_is_refused(tmp_path):
    (tmp_path / "needy.py").write_text("def f(x, y): ...")
    with pytest.raises(UserError, match="its argument 'x' is neither in params nor one of"):
        resolve(spec("needy:f"), tmp_path)
    with pytest.raises(UserError, match="method 'm': params: unknown parameter 'tie'; did you mean 'ties'"):
        resolve(spec("lasso", params={"tie": 1}), tmp_path)
    with pytest.raises(UserError, match="cannot load 'needy:g'"):
        plugins.load("needy:g", tmp_path)


@needs_r
def test_r_gets_values_as_data_and_counts_from_one(data, tmp_path):
    (tmp_path / "m.R").write_text(
        "f <- function(X, X_test, groups, text, flags) {\n"
        "  stopifnot(text == '\"); stop(1) #', identical(flags, c(TRUE, FALSE)), groups$g2 == 5:8)\n"
        "  list(risk = X_test[, 2], coef = X[3, ])\n"
        "}\n"
        "g <- function(X) { for (i in 1:5) warning(i); stop('no luck') }\n"
    )
    result = fit(spec("m.R:f", params={"text": '"); stop(1) #', "flags": [True, False]}), data, folder=tmp_path)[""]
    assert np.array_equal(result.risk, data.X[60:, 1]) and np.array_equal(result.coef, data.X[2])
    with pytest.raises(UserError, match=r"^m\.R: no luck$"):
        fit(spec("m.R:g"), data, folder=tmp_path)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("r-glmnet", marks=needs_r),
        pytest.param(
            "glmnet", marks=pytest.mark.skipif(not importlib.util.find_spec("glmnet"), reason="needs the glmnet extra")
        ),
    ],
)
def test_glmnet_agrees_with_the_lasso(name, data, tmp_path):
    rows = fit(spec(name), data, folder=tmp_path)
    np.testing.assert_allclose(rows["min"].coef, fit(CoxLasso, data)[""].coef, atol=0.05)
    assert np.abs(rows["1se"].coef).sum() < np.abs(rows["min"].coef).sum()


def test_coxnet_finds_what_our_lasso_finds_when_a_folds_path_starts_late():
    study = load_study("gate")
    for number in (4, 8, 10):
        data = make_replicate(study.scenarios[0], study.seed, number)
        X, y, folds = data.X[data.splits[0].train], data.y[data.splits[0].train], data.splits[0].folds
        ours = CoxLasso(cv=folds, ties="breslow", lambda_min_ratio=0.05).fit(X, y)
        np.testing.assert_allclose(coxnet(X, y, folds)["coef"], ours.coef_, atol=0.05)
