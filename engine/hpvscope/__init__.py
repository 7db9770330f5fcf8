"""The hpvscope engine: slides and clinical tables in, markers and statistics out."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hpvscope.store.study import Study

__version__ = "0.1.0"


def open_study(location: str | Path) -> "Study":
    """Open the results of the study in this folder."""
    # Deferred, so that the slide code imports on a node without DuckDB or Polars.
    from hpvscope.store.study import Study
    from hpvscope.study.folder import StudyFolder

    return Study(StudyFolder.at(location))
