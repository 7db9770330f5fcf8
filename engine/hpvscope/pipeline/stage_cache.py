"""A stage's result on disk, so that it is computed once for the same inputs."""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

import polars as pl

from hpvscope.files import atomic_path, write_text
from hpvscope.model_files import save_model
from hpvscope.pipeline.stages.base import StageResult
from hpvscope.store.schema import ModelRecord
from hpvscope.variables import Variable


@dataclass(frozen=True)
class CachedStage:
    folder: Path

    @property
    def _index(self) -> Path:
        return self.folder / "index.json"

    @property
    def exists(self) -> bool:
        return self._index.is_file()

    def write(self, result: StageResult) -> None:
        self._index.unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)
        values = [m.values.with_columns(marker=pl.lit(m.variable.name)) for m in result.markers]
        parts: dict[str, list[str]] = {}
        for name, table in {**result.tables, "markers": values}.items():
            for frame in [table] if isinstance(table, pl.DataFrame) else table:
                file_name = f"{name}.{len(parts.setdefault(name, []))}.parquet"
                with atomic_path(self.folder / file_name) as partial:
                    frame.with_columns(pl.selectors.float().fill_nan(None)).write_parquet(partial)
                parts[name].append(file_name)
        for name, (kind, model) in result.model_files.items():
            save_model(self.folder / f"{name}.safetensors", kind, *model)
        index = {
            "variables": [asdict(marker.variable) for marker in result.markers],
            "models": [asdict(model) for model in result.models],
            "tables": parts,
        }
        # Last: its presence says that the rest is whole.
        write_text(self._index, json.dumps(index))

    def variables(self) -> list[Variable]:
        return [Variable(**fields) for fields in json.loads(self._index.read_bytes())["variables"]]

    def models(self) -> list[ModelRecord]:
        return [ModelRecord(**fields) for fields in json.loads(self._index.read_bytes())["models"]]

    def tables(self) -> dict[str, list[Path]]:
        parts = json.loads(self._index.read_bytes())["tables"]
        return {name: [self.folder / file for file in files] for name, files in parts.items()}

    def model_files(self) -> list[Path]:
        return sorted(self.folder.glob("[!.]*.safetensors"))

    def drop_older(self) -> None:
        for folder in self.folder.parent.iterdir():
            if folder != self.folder:
                shutil.rmtree(folder, ignore_errors=True)
