"""Each sample's clinical values, where its patient may have several rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hazardbench.cohort.columns import find_column
from hazardbench.cohort.notes import some
from hazardbench.cohort.samples import describe, level_keys
from hazardbench.errors import UserError


def clinical_columns(
    table: pd.DataFrame, ids: pd.Series, names: Sequence[str], who: pd.DataFrame, used: pd.Index, is_one_file: bool
) -> pd.DataFrame:
    """The values of the `used` rows of `who`, which `describe`s all samples of the features' file, by sample.

    A column in which no patient's rows differ is the patient's, and any of those rows may give it. Another is the
    sample's, and only its own rows do. Where the table `is_one_file` with the features, that is a single row.
    """
    samples = pd.Index(who["sample"][used], name="sample")
    if not names:
        return pd.DataFrame(index=samples)
    ids = ids.dropna()
    columns = pd.DataFrame({name: table[find_column(table, name)] for name in names}).loc[ids.index]
    rows = describe(ids).set_axis(ids.index)
    clinical = columns.groupby(rows["patient"]).first().reindex(who["patient"][used]).set_axis(used)
    shared = columns[rows["patient"].duplicated(keep=False)]
    if varying := [name for name in columns if _differs(shared[name], rows["patient"][shared.index]).any()]:
        own = _own_rows(who, rows, is_one_file)
        own = own[own.index.isin(used)]
        for name in varying:
            values = columns[name][own].set_axis(own.index)
            if (torn := _differs(values, values.index)).any():
                raise UserError(
                    f"Clinical rows of one patient differ in {name!r}, and nothing shows which is the sample's: "
                    f"{some(who['sample'][torn.index[torn]])}. Choose one row a patient with --where, or name a "
                    "column of the samples' own ids with --id."
                )
            clinical[name] = values.groupby(level=0).first()
    return clinical.set_axis(samples)


def _differs(values: pd.Series, owners: pd.Series | pd.Index) -> pd.Series:
    return level_keys(values).groupby(owners.to_numpy()).nunique() > 1


def _own_rows(who: pd.DataFrame, rows: pd.DataFrame, is_one_file: bool) -> pd.Series:
    """By sample, those of its patient's rows that are nearest: by the id, the tissue's code, or tumour and normal."""

    def numbered(described: pd.DataFrame, name: str) -> pd.DataFrame:
        return described.assign(repeat=described.groupby("key").cumcount()).reset_index(names=name)

    keys = ["patient", "key", "repeat"] if is_one_file else ["patient"]
    pairs = numbered(who, "position").merge(numbered(rows, "row"), on=keys, suffixes=("", "_of_row"))
    if not is_one_file:
        tissue, other = pairs["tissue"], pairs["tissue_of_row"]
        alike = [pairs["key"] == pairs["key_of_row"], tissue == other, (tissue < 10) == (other < 10)]
        nearness = pd.Series(np.sum(alike, axis=0), pairs.index)
        pairs = pairs[nearness == nearness.groupby(pairs["position"]).transform("max")]
    return pairs.set_index("position")["row"]
