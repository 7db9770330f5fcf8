"""Where things lie in a study folder."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class StudyFolder:
    root: Path

    @classmethod
    def at(cls, location: str | Path) -> "StudyFolder":
        """From the folder's path, or that of its study.toml."""
        path = Path(location).expanduser().resolve()
        return cls(path.parent if path.name == "study.toml" else path)

    def resolve(self, path: str | Path) -> Path:
        """A path as written in study.toml: relative to that file, or absolute."""
        return self.root / Path(path).expanduser()

    @property
    def config(self) -> Path:
        return self.root / "study.toml"

    @property
    def results(self) -> Path:
        return self.root / "results.duckdb"

    @property
    def models(self) -> Path:
        return self.root / "models"

    @property
    def outlines(self) -> Path:
        """Pathologists' tumor outlines, named after their slides."""
        return self.root / "outlines"

    @property
    def workspace(self) -> Path:
        """What users write: saved views, boards and notes. `run` never touches it."""
        return self.root / "workspace"

    @property
    def cache(self) -> Path:
        return self.root / "cache"

    @property
    def slide_cache(self) -> Path:
        return self.cache / "slides"

    @property
    def progress(self) -> Path:
        return self.cache / "progress.json"

    @property
    def run_lock(self) -> Path:
        return self.root / ".run.lock"
