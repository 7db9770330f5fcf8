"""The part of study.toml that says which tables a cohort has and what their columns mean."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from hpvscope.errors import InputError
from hpvscope.settings import Settings

TO_FILL = "FILL IN"  # what `init` writes where it cannot know the answer
DAYS_PER_MONTH = 30.4375

TimeUnit = Literal["days", "weeks", "months", "years"]
DateOrder = Literal["day first", "month first", "year first"]


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Cell = Annotated[str, BeforeValidator(_as_text)]  # `yes = [1]` means the cell "1"
Cells = Annotated[tuple[Cell, ...], BeforeValidator(_as_list)]
Unit = Annotated[TimeUnit, BeforeValidator(_lower)]


def _refuse_overlap(lists: dict[str, tuple[str, ...]]) -> None:
    owner: dict[str, str] = {}
    for meaning, cells in lists.items():
        for cell in cells:
            if owner.setdefault(cell.strip().lower(), meaning) != meaning:
                raise ValueError(f"'{cell}' is listed under both {owner[cell.strip().lower()]} and {meaning}")


class TableFile(Settings):
    """One table. A bare path stands for `{ file = path }`."""

    file: Name
    sheet: str | None = None
    patient_id: Name | None = None  # the id's header, where this table spells it differently
    header_row: int | None = Field(default=None, ge=1)
    encoding: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"file": str(value)} if isinstance(value, str | Path) else value

    def path(self, base: Path) -> Path:
        return base / Path(self.file).expanduser()


class ColumnMapping(Settings):
    """Where a variable comes from. A bare header stands for `{ column = header }`."""

    column: Name | None = None
    value: Cell | None = None  # the same for every patient
    born: Name | None = None  # for an age: the column of birth dates; `column` then holds the date of diagnosis
    positive: Cells = ()
    negative: Cells = ()
    codes: dict[str, Cells] = Field(default_factory=dict)  # level = the cells that mean it
    missing: Cells = ()
    unit: str = ""
    label: str = ""
    kind: Literal["number", "category", "text"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_header(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"column": value}
        return {"value": value} if isinstance(value, int | float) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.column is None) == (self.value is None):
            raise ValueError("give either `column` or `value`")
        _refuse_overlap({**self.levels, "missing": self.missing})
        return self

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        results = {"negative": self.negative, "positive": self.positive}
        return {**(results if self.positive or self.negative else {}), **self.codes}


class EventMapping(Settings):
    """One kind of event. With no `date` or `time` of its own, it happens at the end of follow-up."""

    column: Name | None = None  # without it, a filled date or time means that the event happened
    yes: Cells = ()
    no: Cells = ()
    missing: Cells = ()
    date: Name | None = None
    time: Name | None = None
    name: Name | None = None  # "death", "recurrence", ...; by default read from the header and the codes

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.date and self.time:
            raise ValueError("give the event a `date` or a `time`, not both")
        if self.column and not self.yes and not self.no:
            raise ValueError(f"list the values of '{self.column}' that mean the event (`yes`) and no event (`no`)")
        if not self.column and not ((self.date or self.time) and self.no):
            raise ValueError('give `column`, `yes` and `no`; or a `date` or `time` with no = [""]')
        _refuse_overlap({"yes": self.yes, "no": self.no, "missing": self.missing})
        return self

    @property
    def header(self) -> str:
        return self.column or self.date or self.time or ""


class StartDate(Settings):
    """The date that times count from: a column, or a later date minus a duration."""

    date: Name
    minus: Name | None = None
    unit: Unit | None = None
    days_per_year: float = Field(default=365.25, ge=360, le=366)

    @model_validator(mode="before")
    @classmethod
    def _from_header(cls, value: Any) -> Any:
        return {"date": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.minus and not self.unit:
            raise ValueError(f"give the `unit` of '{self.minus}': days, weeks, months or years")
        return self


class EndpointMapping(Settings):
    """Follow-up is a `time`, or runs from `start` to `end`. It ends early at `event`, or at the `first_of` several."""

    time: Name | None = None
    unit: Unit | None = None
    start: StartDate | None = None
    end: Name | None = None
    event: EventMapping | None = None
    first_of: tuple[EventMapping, ...] = ()
    origin: Annotated[Name, BeforeValidator(_lower)] = "diagnosis"
    label: str = ""
    definition: str = ""  # cohorts are pooled only where it is the same

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.event is None) == (not self.first_of):
            raise ValueError("give either `event` or `first_of`")
        if (self.time is None) == (self.end is None):
            raise ValueError("give either `time` (with `unit`) or `end` (with `start`)")
        if self.start is None and (self.end or any(event.date for event in self.events)):
            raise ValueError("dates need a `start` to count from")
        if self.unit is None and (self.time or any(event.time for event in self.events)):
            raise ValueError("give the `unit` of the times: days, weeks, months or years")
        return self

    @property
    def events(self) -> tuple[EventMapping, ...]:
        return (self.event,) if self.event else self.first_of

    @property
    def timing_headers(self) -> list[str]:
        start = (self.start.date, self.start.minus) if self.start else ()
        own = (event.date or event.time for event in self.events)
        return [header for header in (self.time, self.end, *start, *own) if header]


def _lower_case_keys(entries: dict[str, Any]) -> dict[str, Any]:
    lowered = {name.lower(): entry for name, entry in entries.items()}
    if len(lowered) < len(entries):
        raise ValueError("two names differ only in case; rename one")
    return lowered


class CohortTables(Settings):
    name: Name
    role: Literal["training", "validation"] = "training"
    tables: Annotated[tuple[TableFile, ...], BeforeValidator(_as_list)] = ()
    keep: dict[str, Cells] = Field(default_factory=dict)  # header = the values whose rows belong to the cohort
    ignore: Cells = ()  # headers that are not imported
    missing: Cells = ()  # codes for "not known" in every column, besides the usual ones
    decimal: Literal[".", ","] | None = None
    date_order: DateOrder | None = None
    columns: Annotated[dict[Name, ColumnMapping], AfterValidator(_lower_case_keys)] = Field(default_factory=dict)
    endpoints: Annotated[dict[Name, EndpointMapping], AfterValidator(_lower_case_keys)] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        patient_id = self.columns.get("patient_id")
        if self.tables and not (patient_id and patient_id.column):
            raise ValueError('name the column of patient ids under [cohort.columns]: patient_id = "..."')
        if self.endpoints and not self.tables:
            raise ValueError("endpoints need `tables` to be read from")
        for name in self.endpoints:
            if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
                raise ValueError(f"the endpoint name '{name}' may hold only letters, digits and underscores")
        return self


def unfinished_lines(text: str) -> list[str]:
    """The lines of study.toml that still hold a question from `init`, with their numbers."""
    return [
        f"  line {number}: {' '.join(line.split())}"
        for number, line in enumerate(text.split("\n"), start=1)
        if f'"{TO_FILL}"' in line and not line.lstrip().startswith("#")
    ]


def check_filled_in(path: Path, text: str) -> None:
    if lines := unfinished_lines(text):
        raise InputError(f'{path} is not finished. Replace "{TO_FILL}" with the answer in:\n' + "\n".join(lines))
