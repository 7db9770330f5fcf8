"""A mapping in the making, and the questions that it raises."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hpvscope.clinical.mapping import TO_FILL

Answers = Mapping[str, str | Sequence[str]]
Entry = dict[str, Any]  # a variable's or an endpoint's settings, as study.toml holds them


@dataclass(frozen=True)
class Question:
    key: str
    text: str
    options: tuple[str, ...]
    multiple: bool = False


def is_open(value: Any) -> bool:
    """Whether a setting still holds a question."""
    if isinstance(value, dict):
        return any(map(is_open, value.values()))
    return any(map(is_open, value)) if isinstance(value, list) else value == TO_FILL


@dataclass
class Draft:
    answers: Answers
    settings: Entry = field(default_factory=dict)  # of [[cohort]] itself
    columns: dict[str, Entry] = field(default_factory=dict)
    endpoints: dict[str, Entry] = field(default_factory=dict)
    remarks: dict[str, str] = field(default_factory=dict)  # comments, by "setting", "variable" or "endpoint.setting"
    notes: list[str] = field(default_factory=list)
    asked: list[Question] = field(default_factory=list)
    chosen: dict[str, str | None] = field(default_factory=dict)  # the header behind each choice that a user can correct

    def ask(self, question: Question, beside: str) -> Any:
        """The answer, or the mark that stops `run`. `beside` is the setting that shows the question."""
        if question not in self.asked:
            self.asked.append(question)
        if question.key not in self.answers:
            options = ", ".join(question.options[:20])
            self.remarks.setdefault(beside, f"{question.text} ({options})")
            return [TO_FILL] if question.multiple else TO_FILL
        answer = self.answers[question.key]
        listed = [answer] if isinstance(answer, str) else list(answer)
        return listed if question.multiple else listed[0]

    def ask_two_way(self, key: str, texts: tuple[str, str], cells: Sequence[str], beside: str) -> tuple[Any, Any]:
        """Which cells mean one thing and which the other. Of two cells, naming one is enough."""
        first = self.ask(Question(f"{key}:yes", texts[0], tuple(cells), multiple=True), beside)
        if is_open(first):
            return first, [TO_FILL]
        rest = [cell for cell in cells if cell not in first]
        if len(rest) <= 1:
            return first, rest
        return first, self.ask(Question(f"{key}:no", texts[1], tuple(rest), multiple=True), beside)

    def correction(self, name: str) -> str | None:
        """The header that the user has chosen for `name`: "" for none, None if they have not said."""
        answer = self.answers.get(f"column:{name}")
        return answer if answer is None or isinstance(answer, str) else next(iter(answer), "")
