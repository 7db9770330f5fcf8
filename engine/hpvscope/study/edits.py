"""Changes to a study, from `init` or the Setup page. They keep the comments and the other settings in study.toml."""

import re
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from hpvscope.errors import InputError
from hpvscope.files import write_bytes, write_text
from hpvscope.study.folder import StudyFolder


def store_upload(folder: StudyFolder, name: str, content: bytes) -> Path:
    """Under its own name in tables/, numbered if another file has that name."""
    plain = Path(re.sub(r'[<>:"|?*\x00-\x1f]', "_", PureWindowsPath(name).name).strip(" .") or "table")
    for number in count(1):
        path = folder.root / "tables" / (f"{plain.stem[:100]}{f'-{number}' if number > 1 else ''}{plain.suffix}")
        if not path.exists():
            break
    write_bytes(path, content)
    return path


def discard_upload(folder: StudyFolder, path: Path) -> None:
    if not any(path.name in str(cohort.get("tables")) for cohort in cohorts(folder)):
        path.unlink(missing_ok=True)


def slide_folder(folder: StudyFolder, typed: str) -> Path:
    """As pasted from a file manager, which may put quotes around it."""
    path = folder.resolve(typed.strip().strip("\"'"))
    if not path.is_dir():
        raise InputError(f"There is no folder {path}. Paste the full path of the folder that holds the slides.")
    return path


def cohorts(folder: StudyFolder) -> list[dict[str, Any]]:
    return list(_read(folder).unwrap().get("cohort", []))


def add_cohort(folder: StudyFolder, guessed_text: str, name: str, role: str) -> None:
    if not name.strip():
        raise InputError("Give the cohort a name.")
    if name.strip().casefold() in {str(cohort.get("name")).casefold() for cohort in cohorts(folder)}:
        raise InputError(f"The study already has a cohort called {name}. Choose another name.")
    document = tomlkit.parse(guessed_text)
    (cohort,) = _sections(document)
    cohort["name"], cohort["role"] = name.strip(), role
    if folder.config.is_file():
        document = _read(folder)
        _sections(document).append(cohort)
    _write(folder, document)


def change_cohort(folder: StudyFolder, name: str, **values: str | None) -> None:
    """None removes a setting."""
    document = _read(folder)
    for cohort in _sections(document):
        if cohort.get("name") == name:
            for key, value in values.items():
                if value is None:
                    cohort.pop(key, None)
                else:
                    cohort[key] = value
    _write(folder, document)


def remove_cohort(folder: StudyFolder, name: str) -> None:
    """Its tables and slides stay where they are."""
    document = _read(folder)
    sections = _sections(document)
    for index in reversed(range(len(sections))):
        if sections[index].get("name") == name:
            del sections[index]
    if not sections:
        del document["cohort"]
    _write(folder, document)


def _sections(document: tomlkit.TOMLDocument) -> Any:
    return document.setdefault("cohort", tomlkit.aot())


def _read(folder: StudyFolder) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(folder.config.read_text(encoding="utf-8-sig") if folder.config.is_file() else "")
    except (TOMLKitError, UnicodeDecodeError) as error:
        raise InputError(f"{folder.config}: {error}. Correct it in a text editor, and save it as UTF-8.") from error


def _write(folder: StudyFolder, document: tomlkit.TOMLDocument) -> None:
    if folder.config.is_file():
        write_bytes(folder.config.with_suffix(".toml.bak"), folder.config.read_bytes())
    write_text(folder.config, tomlkit.dumps(document))
