"""Dashboard views saved by name. Each is a file of its own, so two people saving at once lose nothing."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from hpvscope.errors import InputError
from hpvscope.files import check_format, write_text
from hpvscope.study.folder import StudyFolder

FORMAT_VERSION = 1
MAX_NAME_LENGTH = 80


class _Versioned(BaseModel):
    format_version: int


class SavedView(_Versioned):
    name: str
    page: str
    options: dict[str, tuple[str, ...]]


def save_view(
    folder: StudyFolder, name: str, page: str, options: Mapping[str, Sequence[str]], *, replace: bool = False
) -> None:
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise InputError(f"Give the view a name of 1 to {MAX_NAME_LENGTH} characters.")
    if has_view(folder, name) and not replace:
        raise InputError(f"There is already a view named '{name}'. Choose another name, or replace it.")
    kept = {option: tuple(values) for option, values in options.items()}
    view = SavedView(format_version=FORMAT_VERSION, name=name, page=page, options=kept)
    write_text(_path(folder, name), view.model_dump_json(indent=1))


def has_view(folder: StudyFolder, name: str) -> bool:
    return _path(folder, name).is_file()


def delete_view(folder: StudyFolder, name: str) -> None:
    _path(folder, name).unlink(missing_ok=True)


def saved_views(folder: StudyFolder) -> tuple[dict[str, SavedView], list[str]]:
    """The views by name, and a message for each file that cannot be read."""
    views, problems = [], []
    for path in (folder.workspace / "views").glob("[!.]*.json"):
        try:
            stored = path.read_bytes()
            check_format(path, _Versioned.model_validate_json(stored).format_version, FORMAT_VERSION)
            views.append(SavedView.model_validate_json(stored))
        except (OSError, ValidationError):
            problems.append(f"{path} cannot be read as a saved view. Restore it from a backup, or delete it.")
        except InputError as error:
            problems.append(str(error))
    return {view.name: view for view in sorted(views, key=lambda view: view.name.casefold())}, problems


def _path(folder: StudyFolder, name: str) -> Path:
    digest = hashlib.sha256(" ".join(name.split()).casefold().encode()).hexdigest()[:20]
    return folder.workspace / "views" / f"{digest}.json"
