"""speed.md and its figure, from the measurements kept in speed/."""

from pathlib import Path

import jinja2
import numpy as np
import pandas as pd

from hazardbench.report.style import GREY, legend_below, looks, panels, paper_style


def number(value: float, digits: int = 3) -> str:
    """To so many significant digits, with no exponent unless it is tiny."""
    if np.isnan(value):
        return "-"
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.0f}" if rounded >= 1000 else f"{rounded:g}"


def percent(value: float) -> str:
    return "-" if np.isnan(value) else f"{number(100 * value, 2)}%"


def draw_scaling(table: pd.DataFrame, file: Path) -> None:
    table = table.assign(share=table["extra_bytes"] / table["matrix_bytes"])
    labels = {"seconds": "CPU seconds", "share": "Extra memory / the matrix's"}
    sweeps = {"p": "Columns, with 500 rows", "n": "Rows, with 200 columns"}
    with paper_style():
        figure, axes = panels(4, columns=2, sharey="row")
        for ax, (value, axis) in zip(axes, [(v, a) for v in labels for a in sweeps], strict=True):
            part = table[table["axis"] == axis]
            for method, look in looks(table["method"].unique()).items():
                ax.loglog("size", value, data=part[part["method"] == method], label=method, **look)
            sizes = np.unique(part["size"])
            if value == "seconds":
                ax.plot(sizes, sizes / sizes[0] * part[value].min() / 2, ":", color=GREY, label="linear growth")
            else:
                ax.axhline(2, linestyle="--", color=GREY, label="twice the matrix")
            ax.set(xlabel=sweeps[axis], ylabel=labels[value] if axis == "p" else "", xticks=sizes)
            ax.xaxis.set(major_formatter="{x:,.0f}", minor_formatter="")
            ax.yaxis.set(major_formatter="{x:g}", minor_formatter="")
        legend_below(figure)
        figure.savefig(file)


def write_page(out: Path) -> Path:
    folder, page = out / "speed", out / "speed.md"
    tables = {file.stem: pd.read_csv(file) for file in folder.glob("*.csv")}
    if "scaling" in tables:
        draw_scaling(tables["scaling"], folder / "scaling.png")
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"number": number, "percent": percent}
    remarks = folder / "remarks.md"
    text = environment.get_template("page.md.jinja").render(
        rows=lambda *names: [row for name in names if name in tables for row in tables[name].to_dict("records")],
        remarks=remarks.read_text(encoding="utf-8").strip() if remarks.exists() else "",
    )
    page.write_text(text + "\n", encoding="utf-8")
    return page
