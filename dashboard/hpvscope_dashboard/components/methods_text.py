"""The methods of a paper, written from what this study did. A model that was not fitted is not described."""

from typing import Any

from hpvscope.store.study import Study
from hpvscope_dashboard import formats, text
from hpvscope_dashboard.state.context import Context

MODEL_NAMES = {
    "hpv": "HPV score",
    "til": "TIL risk",
    "multitask": "Multitask survival",
    "multitask_study": "Multitask comparison",
}
Settings = dict[str, Any]

_SURVIVAL = (
    "Survival was estimated by the Kaplan-Meier method with log-log 95% intervals, and groups were compared by the "
    "log-rank test. Hazard ratios are from Cox models on complete cases, with Efron's method for ties, stratified by "
    "cohort where cohorts were pooled, and with Firth's penalty (Breslow ties) where events were sparse. "
    "Proportional hazards were checked with Schoenfeld residuals."
)
_DETECTION = "Areas under the ROC curve were given intervals, and compared, by DeLong's method."
_BASES = (
    "Training patients were scored by models fitted without them (out-of-fold) and all others by the final model "
    "(external); the two kinds of score were {}."
)


def methods_text(ctx: Context, settings: Settings, versions: dict[str, str]) -> str:
    study = ctx.study
    paragraphs = [
        [text.SIMULATED if study.simulated else ""],
        [_patients(ctx), _endpoint(ctx)],
        [_slides(study, settings), _hpv(study, settings), _til(study, settings)],
        [_multitask(study)],
        [_threshold(ctx), _SURVIVAL if ctx.endpoint else "", _DETECTION if ctx.choices.among("hpv", "p16") else ""],
        [f"Tests were two-sided. Analyses used hpvscope {versions['hpvscope']} (Python {versions['python']})."],
    ]
    return "\n\n".join(filter(None, (" ".join(filter(None, sentences)) for sentences in paragraphs)))


def _patients(ctx: Context) -> str:
    sizes = dict(ctx.selection.frame.get_column("cohort").value_counts().rows())
    cohorts = [f"{name} ({role}, n = {sizes[name]:,})" for name, role in ctx.study.cohorts.items() if name in sizes]
    everyone, *steps = ctx.selection.steps
    chosen = (
        f"Of {everyone.n:,} patients, {len(ctx.selection):,} met these criteria: {'; '.join(s.label for s in steps)}."
    )
    return f"{chosen if steps else f'The study included {everyone.n:,} patients.'} They came from {', '.join(cohorts)}."


def _endpoint(ctx: Context) -> str:
    cohorts = set(ctx.selection.frame.get_column("cohort").unique())
    definitions: dict[str, list[str]] = {}
    for each in ctx.study.endpoints:
        if each.name == ctx.endpoint and each.cohort in cohorts:
            definitions.setdefault(f"{each.label} ran from {each.origin} to {each.definition}", []).append(each.cohort)
    where = len(definitions) > 1
    return " ".join(f"{words}{' in ' + ', '.join(names) if where else ''}." for words, names in definitions.items())


def _scores(study: Study, marker: str) -> bool:
    return marker in study.variables and study.patients.get_column(marker).count() > 0


def _slides(study: Study, settings: Settings) -> str:
    scored = (study.table("slides").get_column("status") == "scored").sum()
    if not scored:
        return ""
    stain = " after Macenko stain normalization" * (settings["slides"]["stain"] == "macenko")
    outlined = study.table("slides").get_column("outline").count()
    return (
        f"On {formats.counted(int(scored), 'H&E slide')}, neural networks segmented tumor and detected and classified "
        f"nuclei{stain}." + f" Supplied outlines took the place of the tumor network on {outlined:,}." * bool(outlined)
    )


def _hpv(study: Study, settings: Settings) -> str:
    if not _scores(study, "hpv_ps"):
        return ""
    slides, own = settings["slides"], settings["models"]["hpv"]
    patches = f"tumor patches of {slides['patch_um']:g} µm, encoded by {slides['encoder']}"
    if all(cohort.get("embeddings") for cohort in settings["cohort"]):
        patches = "imported patch embeddings"
    fitted = (
        "a classifier fitted in another study" if own["model"] else "a classifier fitted to patient-level HPV status"
    )
    cutoffs = " and ".join(f"{cut:.3g}" for cut in study.variables["hpv_ps"].cutoffs)
    return (
        f"Following Klein et al. (Clin Cancer Res 2021), {patches} were scored by {fitted}. The HPV score is the "
        "median plus the maximum of a patient's patch log-odds; its tiers were locked at the 30th and 70th percentiles "
        f"of the out-of-fold training scores ({cutoffs})."
    )


def _til(study: Study, settings: Settings) -> str:
    models = [row for row in study.table("til_models").to_dicts() if not row["reason"]]
    if not models:
        return ""
    tiles = settings["models"]["til"]["tiles"]
    fits = "; ".join(
        f"{study.variables[row['marker']].label}: {row['n']:,} patients, {row['events']:,} events, "
        f"{formats.counted(row['n_features'], 'feature')} kept"
        for row in models
    )
    return (
        f"Following Corredor et al. (JNCI 2022), 369 features of the arrangement of lymphocytes were measured "
        f"in tiles of {tiles['tile_um']:g} µm, linking cells within {tiles['link_um']:g} µm, and summarized "
        "to 2,952 per patient. "
        f"Lasso Cox regression gave a risk score, with its cut-off locked at the training median ({fits})."
    )


def _multitask(study: Study) -> str:
    fit = next((row for row in study.table("mtl_groupings").to_dicts() if row["main"] and row["n_tasks"]), None)
    if fit is None:
        return ""
    return (
        "Following Goncalves et al. (PLoS ONE 2020), five-year survival was modeled by multitask logistic regression "
        f"with inverse-probability-of-censoring weights, in {fit['n']:,} patients and {fit['n_tasks']} tasks, "
        f"from these predictors: {fit['predictors']}. {fit['note']}"
    ).strip()


def _threshold(ctx: Context) -> str:
    if ctx.marker is None:
        return ""
    listed = " and ".join(f"{value:g}" for value in ctx.cut.values)
    where = {
        "locked": "the cut-off locked with its model",
        "percentile": f"percentile {listed} of the analyzed patients, an exploratory cut-off",
        "value": f"{listed}, an exploratory cut-off",
    }[ctx.cut.kind]
    bases = _BASES.format("pooled" if ctx.basis == "pooled" else "analyzed apart")
    return f"{ctx.label(ctx.marker)} was divided at {where}. {bases * ctx.study.variables[ctx.marker].modeled}".strip()
