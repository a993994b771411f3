"""The docs' examples, run as they are printed."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from hazardbench.cli import main
from hazardbench.runner import run_study
from hazardbench.store import read_results
from small_studies import write_study

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), flags=re.DOTALL)


def hazardbench(line):
    with pytest.raises(SystemExit) as ended:
        main(shlex.split(line)[1:])
    return ended.value.code


def test_from_init_to_a_report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    lines = blocks("own-method.md", "sh")[0].splitlines()
    assert [hazardbench(line) for line in lines] == [0, 0, 0]
    summary = pd.read_csv("demo/results/summary.csv").query("method == 'mine' and metric == 'c_index'")
    assert list(summary["n"]) == [3, 3] and summary["mean"].min() > 0.6
    assert "mine" in Path("demo/results/report.html").read_text(encoding="utf-8")

    capsys.readouterr()
    assert hazardbench(lines[0]) == 2
    assert capsys.readouterr().err.startswith(f"Error: {Path('demo/study.toml')} exists")


def test_every_kind_of_plug_in(tmp_path):
    (tmp_path / "more.py").write_text("\n".join(blocks("own-method.md", "python")))
    (tmp_path / "my_metrics.py").write_text(blocks("metrics.md", "python")[0])
    (tmp_path / "mine.R").write_text(blocks("own-method.md", "r")[0])
    has_r = bool(shutil.which("Rscript"))
    tables = [text for text in blocks("own-method.md", "toml") if has_r or "mine.R" not in text]
    tables.append(blocks("metrics.md", "toml")[0].replace('"tpr"', '"c_index", "mse"'))
    study = write_study(tmp_path, "".join(sorted(tables, reverse=True)), "replicates=1")
    run_study(study, tmp_path, jobs=1)
    results = read_results(tmp_path)
    assert results.failures == []
    values = results.table.pivot(index="method", columns="metric", values="value")
    assert set(values.index) == {"SurvivalTree", "relaxed.lasso", "relaxed.refit", *["elastic"] * has_r}
    assert values["c_index"].min() > 0.55
    assert values["mse"]["relaxed.refit"] < values["mse"]["relaxed.lasso"]
    assert values["my_metrics:wrong_signs"]["relaxed.refit"] == 0


def test_the_study_files_of_the_docs_are_valid(tmp_path):
    (tmp_path / "suite" / "luad_a").mkdir(parents=True)
    (tmp_path / "suite" / "luad_a" / "features.csv").touch()
    texts = [*blocks("study-files.md", "toml"), *blocks("cohorts.md", "toml")]
    assert [len(write_study(tmp_path, text).scenarios) for text in texts] == [4, 1, 2]


def test_the_comparison_from_python():
    namespace = {}
    exec(blocks("study-files.md", "python")[0], namespace)
    assert namespace["means"]["c_index"]["lasso"] > namespace["means"]["c_index"]["clinical"] + 0.05


def test_simulate_exports_a_replicate_and_overwrites_no_foreign_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    line = blocks("study-files.md", "sh")[-1] + "--set s1.p=60"
    assert hazardbench(line) == hazardbench(line) == 0
    assert pd.read_csv("s1-3/data.csv").shape == (600, 63)
    Path("truth.csv").write_text("mine")
    assert hazardbench(line + " --out .") == 2
    assert Path("truth.csv").read_text() == "mine" and not Path("data.csv").exists()


def test_list_names_studies_rows_and_metrics(capsys):
    assert hazardbench("hazardbench list") == 0
    assert {"duan2018", "cox-bma.fdr0.05", "c_index"} <= set(re.split(r"[\s,]+", capsys.readouterr().out))


def test_help_imports_no_numerical_stack():
    command = [sys.executable, "-X", "importtime", "-m", "hazardbench.cli", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "simulate" in done.stdout and not re.search(r"\b(numpy|pandas|pydantic)\b", done.stderr)
