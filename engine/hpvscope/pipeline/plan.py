"""What a run would read now, and the keys that tell whether it has changed."""

from dataclasses import dataclass
from pathlib import Path

from hpvscope.clinical.load import input_files
from hpvscope.clinical.mapping import CohortTables
from hpvscope.errors import InputError
from hpvscope.pipeline.digests import digest, file_digest
from hpvscope.pipeline.inventory import SlideEntry, find_slides
from hpvscope.pipeline.slide_keys import SlideFiles, SlideTask, slide_files
from hpvscope.slides.settings import SlideSettings
from hpvscope.store.study import Study
from hpvscope.study.config import Cohort, StudyConfig, load_config
from hpvscope.study.folder import StudyFolder

INPUT_NAMES = {
    "study": "the study's description or slide matching",
    "tables": "the clinical tables or their mapping",
    "slides": "the slides, their outlines or the slide settings",
    "hpv": "the HPV model's settings or embeddings",
    "til": "the TIL model's settings",
    "multitask": "the multitask model's settings",
}


@dataclass(frozen=True)
class Plan:
    folder: StudyFolder
    config: StudyConfig
    slides: list[SlideEntry]
    tasks: dict[str, SlideTask]  # by slide id
    products: dict[str, SlideFiles]
    table_digests: dict[str, str]  # by folder and file name, for the record
    keys: dict[str, str]  # one for each of INPUT_NAMES

    def outdated(self, results: Study) -> list[str]:
        """Why these results need a run; nothing if they are up to date."""
        reasons = [
            f"{words} changed" for name, words in INPUT_NAMES.items() if results.input_keys.get(name) != self.keys[name]
        ]
        if not results.complete:
            reasons.append("the multitask comparison has not finished")
        slides = results.table("slides")
        if (slides["status"] == "failed").any():
            reasons.append("the failed slides are to be tried again")
        read = set(slides.filter(slides["products"].is_not_null())["slide_id"])
        if not reasons and not all(self.products[slide_id].complete() for slide_id in read & set(self.products)):
            reasons.append("files are missing from cache/")
        return reasons

    def product_paths(self, slide_id: str) -> dict[str, str]:
        files = vars(self.products[slide_id])
        return {name: path.relative_to(self.folder.root).as_posix() for name, path in files.items()}


def make_plan(folder: StudyFolder) -> Plan:
    config = load_config(folder.config)
    tables = [path for cohort in config.cohort for path in input_files(cohort, folder.root)]
    digests = [_content(path, folder) for path in tables]
    slides = find_slides(config, folder)
    settings = _resolved(config.slides, folder)
    tasks = {
        entry.slide_id: SlideTask(
            folder.resolve(entry.path),
            folder.slide_cache,
            settings,
            config.models.til.tiles,
            entry.facts.mpp,
            folder.resolve(entry.outline) if entry.outline else None,
        )
        for entry in slides
        if entry.status is None
    }
    products = {slide_id: slide_files(task) for slide_id, task in tasks.items()}
    mappings = [cohort.model_dump(mode="json", include=set(CohortTables.model_fields)) for cohort in config.cohort]
    keys = {
        "study": digest(config.name, config.description, [(c.patient_pattern, c.all_specimens) for c in config.cohort]),
        "tables": digest(mappings, digests, config.separate_patient_ids, config.simulated),
        "slides": digest(
            [(entry.slide_id, entry.path, entry.facts) for entry in slides],
            [[path.relative_to(folder.slide_cache) for path in vars(files).values()] for files in products.values()],
        ),
        "hpv": digest(
            config.models.hpv,
            _imported_model(config.models.hpv.model, folder),
            [_embeddings(cohort, folder) for cohort in config.cohort],
        ),
        "til": digest(config.models.til, _imported_model(config.models.til.model, folder)),
        # Not sorted: the order of a grouping's tasks is the user's.
        "multitask": digest(config.models.multitask.model_dump_json()),
    }
    return Plan(
        folder,
        config,
        slides,
        tasks,
        products,
        {f"{p.parent.name}/{p.name}": d for p, d in zip(tables, digests, strict=True)},
        keys,
    )


def _content(path: Path, folder: StudyFolder) -> str:
    if not path.is_file():
        raise InputError(f"{folder.config} names {path}, which is not a file. Correct the path.")
    return file_digest(path)


def _resolved(settings: SlideSettings, folder: StudyFolder) -> SlideSettings:
    paths: dict[str, object] = {name: folder.resolve(value) for name, value in settings if isinstance(value, Path)}
    if folder.resolve(settings.encoder).is_dir():
        paths["encoder"] = str(folder.resolve(settings.encoder))
    return settings.model_copy(update=paths)


def _imported_model(written: Path | None, folder: StudyFolder) -> list[str]:
    if written is None:
        return []
    path = folder.resolve(written)
    files = [*path.glob("*.safetensors"), *path.glob("models/*.safetensors")] if path.is_dir() else [path]
    return [_content(file, folder) for file in sorted(files)]


def _embeddings(cohort: Cohort, folder: StudyFolder) -> list[object]:
    """The files, and the settings that match them to patients."""
    if cohort.embeddings is None:
        return []
    path = folder.resolve(cohort.embeddings)
    if not path.exists():
        raise InputError(f"{folder.config} names the embeddings {path}, which do not exist. Correct the path.")
    files = sorted(file for file in [path, *path.rglob("*")] if file.is_file())
    slide_table = cohort.slide_table and _content(folder.resolve(cohort.slide_table), folder)
    # By size and time, since these may be hundreds of gigabytes; with the subfolder, which may name the patient.
    versions = [(file.relative_to(path), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return [cohort, slide_table, versions]
