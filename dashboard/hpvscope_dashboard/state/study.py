"""The open study, and what has been worked out from it. A run that replaces the results discards both."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from pathlib import Path
from typing import Any

from hpvscope.analysis.patients import panels
from hpvscope.store.selection import Selection
from hpvscope.store.study import Study, results_stamp
from hpvscope.study.folder import StudyFolder
from hpvscope_dashboard.server.location import study_dir
from hpvscope_dashboard.state.choices import Choices

Strings = tuple[str, ...]


class Scope:
    """One selection and the results computed on it, shared by every session that selects the same patients."""

    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self.compute = lru_cache(maxsize=32)(self._compute)
        self.panels = lru_cache(maxsize=2)(self._panels)

    def _panels(self, by: str) -> dict[str, "Scope"]:
        return {name: Scope(part) for name, part in panels(self.selection, by).items()}

    def _compute(self, function: Callable[..., Any], /, *args: Hashable, **options: Hashable) -> Any:
        return function(self.selection, *args, **options)


class OpenStudy:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.choices = Choices(study)
        self.scope = lru_cache(maxsize=4)(self._scope)

    def _scope(self, cohorts: Strings, where: Strings, ids: Strings) -> Scope:
        return Scope(self.study.select(cohorts or None, where, ids or None))


def current() -> OpenStudy | None:
    """None until a run has written results."""
    folder = study_dir()
    stamp = results_stamp(folder)
    return _opened(folder, stamp) if stamp else None


def current_study() -> Study | None:
    opened = current()
    return opened.study if opened else None


@lru_cache(maxsize=1)
def _opened(folder: Path, stamp: Hashable) -> OpenStudy:
    return OpenStudy(Study(StudyFolder.at(folder)))
