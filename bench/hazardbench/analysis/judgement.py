"""What the reports of a fit and of a validation share: all that is said of judged risks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from hazardbench.analysis.accuracy import Judged, measured, verdict
from hazardbench.analysis.at_horizons import Horizon, at_horizons, horizon_blocks, horizon_lines
from hazardbench.analysis.hazard_ratios import Joint, joint_model, ratio_blocks, ratio_lines
from hazardbench.analysis.risk_groups import group_blocks, group_ratios
from hazardbench.metrics import measures
from hazardbench.report.page import Block, Section, Table


@dataclass(frozen=True)
class Judgement:
    judged: Judged
    cut_offs: Sequence[float] = ()
    """Those of the training cohort, where another one is judged."""

    @cached_property
    def joint(self) -> Joint | None:
        return joint_model(self.judged)

    @cached_property
    def horizons(self) -> list[Horizon]:
        return at_horizons(self.judged)

    @cached_property
    def found(self) -> dict[str, str]:
        return measured(self.judged) | ratio_lines(self.joint)

    def lines(self) -> list[str]:
        """For the terminal."""
        found = self.found | horizon_lines(self.horizons)
        heading = "Validated:" if self.judged.is_external else "Pre-validated:"
        return [heading, *(f"  {name}: {value}" for name, value in found.items()), f"Verdict: {verdict(self.judged)}"]

    def sections(self) -> list[Section]:
        judged, target = self.judged, self.judged.target
        thirds = measures.tertiles(judged.risk)
        ratios = group_ratios(judged, thirds)
        what = f"this cohort's tertiles of {judged.source}"
        curves: list[Block] = group_blocks(judged, "tertiles", what, thirds, ratios, judged.tertiles_p)
        if self.cut_offs:
            groups = measures.tertiles(judged.risk, self.cut_offs)
            ratios, p = group_ratios(judged, groups), measures.log_rank(target, groups)
            what = f"the training cohort's cut-offs of risk, {self.cut_offs[0]:z.3g} and {self.cut_offs[1]:z.3g}"
            curves = group_blocks(judged, "risk-groups", what, groups, ratios, p) + curves
        return [
            Section("Accuracy", [_accuracy_table(judged, self.found), *horizon_blocks(judged, self.horizons)]),
            Section("Risk groups", curves),
            Section("Hazard ratios", ratio_blocks(judged, self.joint, ratios)),
        ]


def _accuracy_table(judged: Judged, found: dict[str, str]) -> Table:
    note = "A C-index of 0.5 is chance. A slope under 1 means that the risks are too extreme."
    if not judged.is_external:
        note += " The variance of each measure of these risks is doubled, since the folds share training patients."
    frame = pd.DataFrame(found.items(), columns=["Measure", "Value"])
    return Table("accuracy", f"Accuracy of {judged.source}.", frame, note)
