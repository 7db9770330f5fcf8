"""Whom the model is fitted on, with the count after each rule, and which tasks are large enough."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from hpvscope.conditions import column_named
from hpvscope.errors import InputError, NotEstimable
from hpvscope.multitask.groupings import TaskGrouping, text_of
from hpvscope.multitask.ipcw import CENSORED, DIED, SURVIVED, Outcomes, ipcw_weights, label_status
from hpvscope.multitask.predictors import MIN_LEVEL_SIZE, PRESETS, Encoding, Predictor
from hpvscope.multitask.settings import MAX_TASKS, MIN_PER_OUTCOME, MultitaskSettings
from hpvscope.variables import Catalog, Endpoint

_SEER_NINE = r"(?i)atlanta|connecticut|detroit|hawaii|iowa|new mexico|san francisco|seattle|utah"
_TASK_COLUMNS = {
    "task": pl.String,
    **dict.fromkeys(("n", "deaths", "survivors", "censored"), pl.Int64),
    **dict.fromkeys(("observed_survival", "max_weight", "effective_n"), pl.Float64),
    "reason": pl.String,
}


@dataclass(frozen=True)
class Inclusion:
    """A mask over all the study's patients, and the count after each rule that led to it."""

    patients: pl.DataFrame
    kept: pl.Series
    steps: tuple[tuple[str, int], ...]

    @classmethod
    def start(cls, patients: pl.DataFrame, label: str, rule: pl.Expr) -> "Inclusion":
        return cls(patients, pl.repeat(True, patients.height, eager=True), ()).keep(label, rule)

    def keep(self, label: str, rule: pl.Expr | pl.Series) -> "Inclusion":
        kept = self.kept & self.patients.select(rule).to_series().fill_null(False)
        return replace(self, kept=kept, steps=(*self.steps, (label, int(kept.sum()))))

    @property
    def frame(self) -> pl.DataFrame:
        return self.patients.filter(self.kept)

    def table(self) -> pl.DataFrame:
        steps = pl.DataFrame(self.steps, schema=["label", "n"], orient="row").with_row_index("step")
        return steps.with_columns(excluded=-pl.col("n").diff().fill_null(0))


@dataclass(frozen=True)
class Eligible:
    """Training patients with an outcome and the predictors, before any grouping."""

    inclusion: Inclusion
    predictors: Sequence[Predictor]
    endpoint: Endpoint


def select_eligible(
    inclusion: Inclusion, variables: Catalog, endpoints: Sequence[Endpoint], settings: MultitaskSettings
) -> Eligible:
    named = [_named_predictor(typed, variables, endpoints) for typed in settings.predictors or ()]
    defined = [endpoint for endpoint in endpoints if endpoint.name == settings.endpoint]
    if defined:
        months, died = (column_named(f"{settings.endpoint}_{part}") for part in ("months", "event"))
        inclusion = inclusion.keep("Follow-up time and status known", (months >= 0) & died.is_not_null())
    if not defined or not inclusion.kept.any():
        raise NotEstimable(f"No training patient has the endpoint '{settings.endpoint}'.")

    cohorts = sorted(inclusion.frame.partition_by("cohort"), key=len, reverse=True)
    if named:
        cohorts = [cohort for cohort in cohorts if all(_is_recorded(predictor, cohort) for predictor in named)]
        predictors = list({predictor.name: predictor for predictor in named}.values())
    else:
        cohorts, predictors = _preset_predictors(cohorts, variables, settings.preset)
    if not cohorts or not predictors:
        wanted = [predictor.name for predictor in named] or ["age, sex, stage or another predictor"]
        raise NotEstimable(f"No training cohort with outcomes records {', '.join(wanted)}.")
    names = [cohort["cohort"][0] for cohort in cohorts]
    inclusion = inclusion.keep("In a cohort that records the predictors", pl.col("cohort").is_in(names))

    endpoint = next(endpoint for endpoint in defined if endpoint.cohort == names[0])
    alike = pl.col("cohort").is_in(cohorts_defining_alike(endpoint, defined))
    if not inclusion.frame.select(alike.all()).item():
        inclusion = inclusion.keep(f"{endpoint.label} defined as in {endpoint.cohort}", alike)
    return Eligible(inclusion, predictors, endpoint)


def cohorts_defining_alike(endpoint: Endpoint, endpoints: Sequence[Endpoint]) -> list[str]:
    wanted = (endpoint.name, endpoint.origin, endpoint.definition)
    return [other.cohort for other in endpoints if (other.name, other.origin, other.definition) == wanted]


def _named_predictor(typed: str, variables: Catalog, endpoints: Sequence[Endpoint]) -> Predictor:
    try:
        name = variables.find(typed).name
    except InputError as error:
        raise InputError(f"`predictors`: {error}") from error
    refuse_outcome("predictors", name, endpoints)
    return Predictor.named(name, variables)


def refuse_outcome(setting: str, name: str | None, endpoints: Sequence[Endpoint]) -> None:
    outcomes = {f"{endpoint.name}_{part}" for endpoint in endpoints for part in ("months", "event", "first_event")}
    if name in outcomes | {"vital_status", "cancer_death"}:
        raise InputError(f"`{setting}`: {name} is an outcome. Name only what is known at diagnosis.")


def _is_recorded(predictor: Predictor, patients: pl.DataFrame) -> bool:
    return predictor.read(patients).count() >= min(MIN_LEVEL_SIZE, patients.height)


def _preset_predictors(
    cohorts: list[pl.DataFrame], variables: Catalog, preset: str
) -> tuple[list[pl.DataFrame], list[Predictor]]:
    """The largest cohort sets the standard; another joins if it records at least half of that one's predictors."""
    candidates = [
        [
            Predictor.named(name, variables)
            for name in names
            if name in variables and variables[name].source != "unmapped"
        ]
        for names in PRESETS[preset]
    ]

    records = [{p for options in candidates for p in options if _is_recorded(p, cohort)} for cohort in cohorts]

    def recorded(among: list[set[Predictor]]) -> list[Predictor]:
        best = (next((p for cohort in among for p in options if p in cohort), None) for options in candidates)
        return [predictor for predictor in best if predictor]

    standard = next(filter(None, (recorded([cohort]) for cohort in records)), [])
    joined = [index for index, own in enumerate(records) if 2 * len(own.intersection(standard)) >= len(standard)]
    return [cohorts[index] for index in joined], recorded([records[index] for index in joined])


def paper_rules(eligible: Eligible) -> dict[str, pl.Expr]:
    """The published cohort. A value that is not recorded excludes nobody."""
    patients = eligible.inclusion.patients

    def number(name: str) -> pl.Expr:
        return text_of(name, patients).cast(pl.Float64, strict=False)

    in_nine = text_of("registry", patients).str.contains(_SEER_NINE)
    is_seer = eligible.inclusion.frame.select(in_nine.any()).item()
    rules = {
        "In the nine original SEER registries": in_nine | (not is_seer),
        "Diagnosed in 2004 to 2015": number("year_of_diagnosis").is_between(2004, 2015),
        "Aged 18 or over": number("age") >= 18,
        "Not stage 0": ~text_of("stage", patients).str.starts_with("0"),
        "Followed for more than zero months": number(f"{eligible.endpoint.name}_months") > 0,
        "First cancer": text_of("first_primary", patients) != "no",
    }
    return {label: rule.fill_null(True) for label, rule in rules.items()}


@dataclass(frozen=True)
class TaskSelection:
    """One grouping's patients. `summary` has a row for every task, with the reason where it is left out."""

    grouping: TaskGrouping
    eligible: Eligible
    inclusion: Inclusion
    summary: pl.DataFrame
    outside: pl.Series  # for each of the study's patients, the first of the paper's rules that they fail, if any

    @property
    def tasks(self) -> list[str]:
        return self.summary.filter(pl.col("reason").is_null())["task"].to_list()

    def training_set(self) -> "TrainingSet":
        if not self.tasks:
            why = f"the largest, {self.summary['task'][0]}: {self.summary['reason'][0]}" if len(self.summary) else ""
            raise NotEstimable(
                f"No task of '{self.grouping.name}' can be fitted; {why or 'no patient belongs to one.'}"
            )
        patients = self.inclusion.frame
        task = self.grouping.assign(patients)
        encoding = Encoding.learn(self.eligible.predictors, patients, task)
        if not encoding.predictors:
            raise NotEstimable("No predictor differs between the patients of a task.")
        codes = task.replace_strict(self.tasks, range(len(self.tasks)), return_dtype=pl.Int64).to_numpy()
        outcomes = Outcomes(codes, *follow_up(patients, self.eligible.endpoint.name), len(self.tasks))
        return TrainingSet(encoding, encoding.encode(patients)[0], outcomes)


@dataclass(frozen=True)
class TrainingSet:
    encoding: Encoding
    raw: np.ndarray
    outcomes: Outcomes

    @property
    def arrays(self) -> list[np.ndarray]:
        """All that a fit depends on."""
        return [self.raw, self.outcomes.task, self.outcomes.months, self.outcomes.died]


def follow_up(patients: pl.DataFrame, endpoint: str) -> tuple[np.ndarray, np.ndarray]:
    return patients[f"{endpoint}_months"].to_numpy(), patients[f"{endpoint}_event"].to_numpy()


def select_tasks(eligible: Eligible, grouping: TaskGrouping, settings: MultitaskSettings) -> TaskSelection:
    patients = eligible.inclusion.patients
    task = grouping.assign(patients)
    label = f"At a site of '{grouping.name}'" if grouping.codes else f"{grouping.name} recorded"
    inclusion = eligible.inclusion.keep(label, task.is_not_null())
    rules = paper_rules(eligible) if settings.preset == "paper" else {}
    for label, rule in rules.items():
        inclusion = inclusion.keep(label, rule)
    failed = (pl.when(~rule).then(pl.lit(label)) for label, rule in rules.items())
    outside = patients.select(pl.coalesce(*failed, pl.repeat(None, pl.len(), dtype=pl.String))).to_series()

    members = pl.DataFrame([task, *patients[[f"{settings.endpoint}_months", f"{settings.endpoint}_event"]]])
    by_task = members.filter(inclusion.kept).partition_by("task")
    rows: list[dict[str, object]] = []
    fitted: list[str] = []
    for own in sorted(by_task, key=lambda own: (-len(own), own["task"][0])):
        row = _describe_task(*follow_up(own, settings.endpoint), settings.min_task_size, len(fitted))
        rows.append({"task": own["task"][0], **row})
        if row["reason"] is None:
            fitted.append(own["task"][0])
    inclusion = inclusion.keep("In a task with enough patients, deaths and survivors", task.is_in(fitted))
    return TaskSelection(grouping, eligible, inclusion, pl.DataFrame(rows, schema=_TASK_COLUMNS), outside)


def _describe_task(months: np.ndarray, died: np.ndarray, min_size: int, larger_tasks: int) -> dict[str, object]:
    status, weights = label_status(months, died), ipcw_weights(months, died)
    deaths, survivors, censored = np.bincount(status, minlength=3)[[DIED, SURVIVED, CENSORED]].tolist()
    problems = {
        f"Too few patients ({len(months)}; {min_size} are needed).": len(months) < min_size,
        f"Too few five-year survivors ({survivors}; {MIN_PER_OUTCOME} are needed).": survivors < MIN_PER_OUTCOME,
        f"Too few deaths within five years ({deaths}; {MIN_PER_OUTCOME} are needed).": deaths < MIN_PER_OUTCOME,
        f"Only the {MAX_TASKS} largest tasks are fitted.": larger_tasks >= MAX_TASKS,
    }
    row: dict[str, object] = {"n": len(months), "deaths": deaths, "survivors": survivors, "censored": censored}
    if survivors:
        row["observed_survival"] = float(weights[status == SURVIVED].sum() / len(months))
        row["max_weight"] = float(weights.max())
        row["effective_n"] = float(weights.sum() ** 2 / (weights @ weights))
    return row | {"reason": next((reason for reason, applies in problems.items() if applies), None)}
