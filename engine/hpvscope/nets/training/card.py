"""The model card that training writes beside a model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hpvscope.nets.training.scores import Scores


@dataclass(frozen=True)
class ScoreRow:
    split: str
    source: str
    patients: int
    measure: str
    trained: float | None
    shipped: float | None


@dataclass(frozen=True)
class TrainingResult:
    model: Path
    description: dict[str, Any]
    rows: list[ScoreRow]
    notes: list[str]

    def table(self) -> list[list[str]]:
        def figure(value: float | None) -> str:
            return "–" if value is None else f"{value:.3f}"

        header = ["Held out", "Source", "Patients", "Measure", "This model", "Shipped model"]
        body = [
            [r.split, r.source, str(r.patients), r.measure, figure(r.trained), figure(r.shipped)] for r in self.rows
        ]
        return [header, *body]


def score_rows(
    split: str, patients: dict[str, int], trained: dict[str, Scores], shipped: dict[str, Scores]
) -> list[ScoreRow]:
    return [
        ScoreRow(split, source, patients[source], measure, value, shipped.get(source, {}).get(measure))
        for source, scores in trained.items()
        for measure, value in scores.items()
    ]


def model_card(result: TrainingResult) -> str:
    recipe = result.description["recipe"]
    header, *body = ([cell.replace("|", "\\|") for cell in row] for row in result.table())
    table = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body)]
    lines = [
        f"# {result.model.name}",
        "",
        "Trained with `hpvscope train`. For research only.",
        "",
        f"- Start: {recipe['start']}.",
        f"- Data: {recipe['images']} image(s) of {recipe['patients']} patient(s).",
        f"- Recipe: {recipe['steps']} steps, learning rate {recipe['learning_rate']}, seed {recipe['seed']}.",
        "- License: that of your images, and of the model it started from.",
        "",
        *table,
        "",
        "No held-out patient was trained on. F1 counts one-to-one matches within 3 µm; figures pool all images.",
        *(f"\n{note}" for note in result.notes),
    ]
    return "\n".join(lines) + "\n"
