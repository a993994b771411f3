"""Every kind of table, read alike."""

from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from hazardbench.errors import UserError
from hazardbench.files.cells import Marks, is_identifier, numeric_columns, tidy
from hazardbench.files.delimited import header_position, read_delimited
from hazardbench.files.opening import GIB, reading

SURVSET = "survset:"
_PEDIGREE = ["PAT", "MAT", "SEX", "PHENOTYPE"]
_NOT_READ = {
    ".xls": "Excel's old format. Save it as .xlsx",
    **dict.fromkeys([".rds", ".rda", ".rdata"], "R's own format (RDS or RData). Save the table with write.csv"),
    ".sav": "SPSS's format. Export it as CSV",
    **dict.fromkeys([".sas7bdat", ".xpt"], "a format of SAS. Export it as CSV"),
    **dict.fromkeys([".h5", ".h5ad"], "the HDF5 format. Export it as CSV or Parquet"),
    ".vcf": "the VCF format. Convert it with plink --make-bed",
}


def read_table(path: Path, sheet: str | None = None) -> pd.DataFrame:
    """A file, or `survset:NAME`, as columns of numbers or of text, with NaN where a value is missing.

    Rows count from 1 below the header. Column names are as written: they may repeat, or be empty.
    """
    suffixes = [suffix.lower() for suffix in path.suffixes]
    marks = Marks()
    if path.name.startswith(SURVSET):
        table = _read_survset(path.name.removeprefix(SURVSET))
    else:
        with reading(path, 4 * GIB):
            if known := _NOT_READ.get(Path(path.name.lower().removesuffix(".gz")).suffix):
                raise UserError(f"{path} is in {known}.")
            if ".xlsx" in suffixes:
                table = _read_excel(path, sheet)
            elif ".dta" in suffixes:
                table = pd.read_stata(path)
            elif ".parquet" in suffixes:
                table = _read_parquet(path)
            else:
                table, marks = read_delimited(path)
    if ".raw" in suffixes and "IID" in table:
        table = table.drop(columns=_PEDIGREE, errors="ignore")
    table = _tidied(table, marks)
    if table.empty:
        raise UserError(f"{path} has no rows of data.")
    return table


def _tidied(table: pd.DataFrame, marks: Marks) -> pd.DataFrame:
    table = table.set_axis([str(name).strip() for name in table.columns.tolist()], axis="columns")
    table.index = pd.RangeIndex(1, len(table) + 1)
    for position, (name, is_numeric) in enumerate(zip(table.columns.tolist(), numeric_columns(table), strict=True)):
        if not is_numeric or is_identifier(name):
            table.isetitem(position, tidy(table.iloc[:, position], marks))
    present = table.notna().to_numpy()
    rows, columns = present.any(axis=1), present.any(axis=0) | (table.columns != "")
    if columns.any() and not is_numeric_dtype(first := table.iloc[:, columns.argmax()]):
        rows &= ~first.isin(["Total", "TOTAL", "total"]).to_numpy()
    return table if np.all(rows) and np.all(columns) else table.loc[rows, columns]


def sheet_names(path: Path) -> list[str]:
    """A workbook's sheets. Other files have none."""
    if path.suffix.lower() != ".xlsx":
        return []
    with reading(path, 4 * GIB), pd.ExcelFile(path, engine="openpyxl") as book:
        return book.sheet_names


def _read_excel(path: Path, sheet: str | None) -> pd.DataFrame:
    """The named sheet or else the largest, since a cover page or a legend may come first."""
    names = sheet_names(path)
    if sheet is not None and sheet not in names:
        raise UserError(f"{path} has no sheet {sheet!r}. It has {', '.join(names)}.")
    wanted = names if sheet is None else [sheet]
    sheets = pd.read_excel(path, sheet_name=wanted, header=None, dtype=object, na_filter=False, engine="openpyxl")
    tables = {name: _below_header(cells.fillna("")) for name, cells in sheets.items()}
    largest = max(tables.values(), key=lambda table: table.size)
    columns = set(largest.columns)
    alike = [name for name, table in tables.items() if len(columns & set(table.columns)) > 0.75 * len(columns)]
    if len(alike) > 1:
        raise UserError(f"The sheets {', '.join(alike)} of {path} are alike. Name the one meant with --sheet.")
    if len(tables) > 1:
        largest.attrs["advice"] = f" The largest sheet was read; name another with --sheet: {', '.join(names)}."
    return largest


def _below_header(cells: pd.DataFrame) -> pd.DataFrame:
    if cells.empty:
        return cells
    start = header_position(cells.head(50).to_numpy().tolist())
    return cells.iloc[start + 1 :].set_axis(cells.iloc[start], axis="columns").infer_objects()


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path, pre_buffer=False) as file:  # For many columns, `pd.read_parquet` takes twice the memory.
        table = file.read(use_pandas_metadata=True).to_pandas()
    if isinstance(table.index, pd.RangeIndex) and not table.index.name:
        return table
    return table.reset_index(names=[name or "" for name in table.index.names])


def _read_survset(name: str) -> pd.DataFrame:
    try:
        from SurvSet.data import SurvLoader
    except ImportError as error:
        raise UserError('SurvSet\'s data need an extra: pip install "hazardbench[datasets]".') from error
    loader = SurvLoader()
    known = loader.df_ds.loc[~loader.df_ds["is_td"], "ds"].tolist()
    if name not in known:
        raise UserError(f"SurvSet has no {name!r} with one row a patient. It has {', '.join(known)}.")
    return loader.load_dataset(name)["df"]
