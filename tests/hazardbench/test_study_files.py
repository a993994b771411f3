import re

import pytest

from hazardbench.errors import UserError
from hazardbench.runner import run_study
from hazardbench.study import load_study, narrow, shipped_studies
from small_studies import SCENARIO, methods, write_study

STUDY = "replicates = 3\n" + SCENARIO + methods("lasso")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("replicates", "replicats", "unknown key 'replicats'; did you mean 'replicates'?"),
        ("n_test", "ntest", "scenario 's': unknown key 'ntest'; did you mean 'n_test'?"),
        ("block", "blok", "scenario 's': covariates: unknown key 'blok'; did you mean 'block'?"),
        ('"ar"', '"AR"', "covariates: unknown kind 'AR'; did you mean 'ar'?"),
        ('kind = "ar", ', "", "covariates: kind is missing"),
        ('"uniform"', '"unifrom"', "censoring: unknown kind 'unifrom'; did you mean 'uniform'?"),
        ("rate = 0.3", "rate = 30", "censoring.rate: should be less than or equal to 0.95, not 30"),
        ("rho = 0.5", "rho = nan", "covariates.rho: should be a finite number"),
        ("n = 60", "n = true", "n: should be a valid integer, not True"),
        ("n = 60", 'n = "1,000"', "n: should be a valid integer, not '1,000'"),
        ("n = 60", "", "scenario 's': n: is missing"),
        ("p = 8", "p = 4", "effects.at needs 5 columns, but there are 4"),
        ("[1, 5]", "[0, 5]", "effects.at.1: should be greater than 0"),
        ("[1, 5]", "[5, 5]", "at needs 2 different columns"),
        ("p = 8", 'p = 8\ntimes = "weibull"', "times: should be a table"),
        ("p = 8", 'p = 8\ntimes = { kind = "weibull" }', "times.shape: is missing"),
        ("p = 8", "vary = { p = 8 }", "vary takes a list of values"),
        ("p = 8", "p = 8\nvary = { nn = [1, 2] }", "unknown key 'nn'; did you mean 'n'?"),
        ("p = 8", "vary = { p = [8, 8] }", "2 scenarios are named 's[p=8]'"),
        ("[[method]]", "[method]", "[[method]] table, in double brackets"),
        ('"lasso"', '"lasso"\nscenarios = ["ss"]', "method 'lasso': scenarios: unknown scenario 'ss'"),
        ('"lasso"', '"lasso"\nseed = 2', "method 'lasso': unknown key 'seed'"),
        ("n = 60", "n = ", "is not valid TOML"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, old, new, message):
    with pytest.raises(UserError, match=re.escape(message)):
        write_study(tmp_path, STUDY.replace(old, new))


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("lasso.use=laso", "unknown method 'laso'; did you mean 'lasso'?"),
        ('metrics=["cindex"]', "unknown metric 'cindex'; did you mean 'c_index'?"),
        ("reference=lasso", "reference: unknown row 'lasso'; did you mean 'lasso."),
        ("effects={ count = 6, size = 1, clusters = 3 }", "scenario 's': effects.clusters needs 3 groups"),
        ("p=10_000_000_000", "100 rows by 10,000,000,000 columns needs about 32.0 TB of memory"),
        ("replicates=1_000_000_000", "the study has 1,000,000,000 fits"),
    ],
)
def test_what_cannot_run_is_refused_before_any_fit(tmp_path, setting, message):
    with pytest.raises(UserError, match=re.escape(message)):
        run_study(write_study(tmp_path, STUDY, setting), tmp_path / "out")


def test_a_grid_past_the_limit_is_refused_before_it_is_made(tmp_path):
    values = list(range(10, 1010))
    with pytest.raises(UserError, match="vary makes 1,000,000,000 scenarios"):
        write_study(tmp_path, STUDY.replace("p = 8", f"vary = {{ p = {values}, n = {values}, n_test = {values} }}"))


def test_vary_makes_every_combination(tmp_path):
    grid = 'p = 8\nvary = { covariates.rho = [0, 0.9], "effects.values.2" = [2, 3] }'
    study = write_study(tmp_path, STUDY.replace("p = 8", grid) + 'vary = { ties = ["efron", "breslow"] }')
    assert [(s.covariates.rho, s.effects.values) for s in study.scenarios] == [
        (rho, [1, effect]) for rho in (0, 0.9) for effect in (2, 3)
    ]
    assert study.scenarios[1].name == "s[covariates.rho=0,effects.values.2=3]"
    assert [(m.name, m.params) for m in study.methods][1] == ("lasso[ties=breslow]", {"ties": "breslow"})
    assert len(narrow(study, ["s"], ["lasso[ties=efron]"]).scenarios) == 4


def test_a_varied_table_is_named_without_quotes(tmp_path):
    vary = 'vary = { times = [{ kind = "gamma", shape = 2 }], stratify = [false] }\n'
    (scenario,) = write_study(tmp_path, SCENARIO + vary + methods("lasso")).scenarios
    assert scenario.name == "s[times={kind=gamma,shape=2},stratify=false]"


def test_settings_reach_the_study_one_entry_or_every_scenario(tmp_path):
    text = SCENARIO + "vary = { n = [10, 20] }" + SCENARIO.replace('"s"', '"t"') + methods("lasso")
    study = write_study(tmp_path, text, "seed=7", "t.p=20", "n=30", "lasso.params.ties=breslow", "t.replicates=2")
    assert study.seed == 7
    assert [(s.name, s.n, s.p, study.replicates_of(s)) for s in study.scenarios] == [
        ("s", 30, 8, 100),
        ("t", 30, 20, 2),
    ]
    assert study.methods[0].params == {"ties": "breslow"}
    fewer = narrow(study, replicates=5)
    assert [fewer.replicates_of(s) for s in fewer.scenarios] == [5, 5]


def test_paths_start_from_the_study_file_or_from_the_command_line(tmp_path, monkeypatch):
    text = '[[scenario]]\ndata = { outcome = "y.tsv", time = "t", event = "e" }\n' + methods("lasso")
    with pytest.raises(UserError, match=re.escape("give --set data.features=")):
        write_study(tmp_path, text)
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    (elsewhere / "x.tsv").touch()
    monkeypatch.chdir(elsewhere)
    data = write_study(tmp_path, text, "data.features=x.tsv").scenarios[0].data
    assert (data.features, data.outcome) == (elsewhere / "x.tsv", tmp_path / "y.tsv")


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    clean = write_study(tmp_path, STUDY)
    (tmp_path / "study.toml").write_bytes(STUDY.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_study(tmp_path / "study.toml") == clean


def test_shipped_studies_load_by_name():
    assert {"duan2018", "tang2019"} <= set(shipped_studies())
    assert load_study("duan2018").scenarios[0].name == "s1"
    with pytest.raises(UserError, match="did you mean 'duan2018'"):
        load_study("duan2019")
