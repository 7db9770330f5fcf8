"""`hpvscope roc`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from hpvscope.cli.analysis_options import BasisOption, CohortOption, JsonOption, WhereOption, listed, select
from hpvscope.cli.status import StudyArgument

if TYPE_CHECKING:
    from hpvscope.analysis.context import Result


def roc(
    directory: StudyArgument,
    marker: Annotated[str, typer.Option(metavar="NAME", help="A number; higher values stand for positive.")],
    truth: Annotated[str, typer.Option(metavar="VARIABLE", help="A yes-or-no variable, or a test: stage=IVA|IVB.")],
    where: WhereOption = None,
    as_json: JsonOption = False,
    cohort: CohortOption = None,
    basis: BasisOption = "auto",
    cut: Annotated[
        str | None,
        typer.Option("--cut", metavar="CUT", help="Add the accuracy at: locked, median, a percentile (70) or =1.5."),
    ] = None,
    compare: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Add paired tests against these.")] = None,
    by_cohort: Annotated[bool, typer.Option("--by-cohort", help="Add each cohort's curve.")] = False,
    pathologists: Annotated[bool, typer.Option("--pathologists", help="Add their accuracy and agreement.")] = False,
) -> None:
    """The area under the ROC curve, with DeLong's interval."""
    from hpvscope.analysis.discrimination import classify, compare_roc, roc_curve
    from hpvscope.analysis.patients import panels
    from hpvscope.analysis.raters import rater_agreement, score_by_votes
    from hpvscope.cli.analysis_output import print_json, print_sections

    selection = select(directory, cohort, where)
    shared: dict[str, Any] = {"truth": truth, "basis": basis}
    curve = roc_curve(selection, marker, **shared)
    sections: dict[str, Result] = {"roc": curve}
    if by_cohort:
        sections |= {f"cohort {name}": roc_curve(part, marker, **shared) for name, part in panels(selection).items()}
    if cut is not None:
        sections["at_threshold"] = classify(selection, marker, cut, **shared)
    if compare:
        sections["comparison"] = compare_roc(selection, [marker, *listed(compare, selection)], **shared)
    if pathologists:
        sections["pathologists"] = rater_agreement(selection, marker=marker, **shared)
        sections["score_by_votes"] = score_by_votes(selection, marker, basis=basis)
    if as_json:
        area = curve.auc.row("auc") if curve.auc else dict.fromkeys(("auc", "low", "high"))
        print_json(selection, {"n": curve.context.n, **area, "reason": curve.reason}, sections)
    else:
        print_sections(selection, sections)
