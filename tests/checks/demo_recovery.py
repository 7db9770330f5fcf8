"""Whether the demo's validation cohorts recover its planted effects.

Too slow for the test suite: python -m tests.checks.demo_recovery FOLDER [SEED...]
"""

import sys
from pathlib import Path

import polars as pl

from hpvscope import open_study
from hpvscope.analysis.discrimination import roc_curve
from hpvscope.analysis.grouping import Cut, Grouping
from hpvscope.analysis.hazards import hazard_ratios
from hpvscope.demo.registry import PLANTED_GROUPS
from hpvscope.demo.study import simulate_study
from hpvscope.pipeline.run import run_study
from hpvscope.study.folder import StudyFolder

VALIDATION = ("Hospital B", "Hospital C")


def recovered_effects(folder):
    """By name: whether the interval excludes no effect on the planted side, and the estimate."""
    study = open_study(folder)
    validation = study.select(VALIDATION)
    auc = roc_curve(validation, "hpv_ps", "hpv").auc
    effects = {"HPV-ps, AUC": (auc.low > 0.5, auc.value)}
    locked = Cut("locked")
    for name, by, endpoint, harms in (
        ("HPV-ps, HR per unit", "hpv_ps", "dfs", False),
        ("TIL risk, DFS HR", Grouping("til_risk_dfs", locked), "dfs", True),
        ("TIL risk, OS HR", Grouping("til_risk_os", locked), "os", True),
    ):
        # The TIL effect is strong, and would drown the other if left out.
        result = hazard_ratios(validation, by, endpoint, adjust=() if harms else ("til_risk_dfs",))
        term = result.terms.row(0, named=True) if not result.reason else {"low": 1, "high": 1, "hr": 1}
        effects[name] = (term["low"] > 1 if harms else term["high"] < 1, term["hr"])
    effects["Task groups, correlation within minus between"] = _task_groups(study)
    return effects


def _task_groups(study):
    grouping = study.table("mtl_groupings", main=True)["grouping"].item()
    group_of = {code: group for group, codes in PLANTED_GROUPS.items() for code in codes}
    groups = [pl.col(side).str.extract(r"(C\d\d)").replace_strict(group_of) for side in ("task_a", "task_b")]
    pairs = study.table("mtl_task_relations", grouping=grouping).filter(pl.col("task_a") != pl.col("task_b"))
    within, correlation = groups[0] == groups[1], pl.col("correlation")
    gaps = pairs.group_by(groups[0]).agg(gap=correlation.filter(within).mean() - correlation.filter(~within).mean())
    return gaps["gap"].min() > 0, gaps["gap"].min()


if __name__ == "__main__":
    for seed in map(int, sys.argv[2:] or range(5)):
        folder = StudyFolder.at(Path(sys.argv[1], f"seed-{seed}"))
        simulate_study(folder, seed)
        run_study(folder.root)
        found = recovered_effects(folder.root)
        print(
            seed,
            "; ".join(f"{name} {value:.2f}{'' if ok else ' MISSED'}" for name, (ok, value) in found.items()),
            flush=True,
        )
