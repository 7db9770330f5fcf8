"""Tables inside a tar, zip or gzip archive, such as the GDC portal's download. Nothing is unpacked to disk."""

import gzip
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from hpvscope.clinical import limits
from hpvscope.errors import InputError

ARCHIVE_SUFFIXES = (".gz", ".tgz", ".tar", ".zip")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".json")


def read_members(path: Path) -> list[tuple[str, bytes]]:
    """The name and content of each table, by name."""
    try:
        if zipfile.is_zipfile(path):
            members = list(_zip_members(path))
        elif tarfile.is_tarfile(path):
            members = list(_tar_members(path))
        else:
            members = [(path.stem, _gunzip(path))]
    except (OSError, EOFError, RuntimeError, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path.name} is damaged, has a password or is not an archive. Download it again, or unpack it and name "
            "the tables themselves."
        ) from error
    if not members:
        raise InputError(f"{path.name} holds no CSV, TSV, TXT or JSON table. Unpack it and name the table itself.")
    return sorted(members)


def _is_table(name: str) -> bool:
    member = PurePosixPath(name.lower())
    beside = member.name.startswith((".", "readme", "license", "manifest"))
    return member.suffix in _TABLE_SUFFIXES and not beside


def _check(path: Path, files: int, size: int) -> None:
    limits.check_bytes(path.name, size)
    if files > limits.MAX_ARCHIVE_FILES:
        raise InputError(
            f"{path.name} holds more than {limits.MAX_ARCHIVE_FILES:,} files, which is the limit. "
            "Unpack it and name the tables themselves."
        )


def _zip_members(path: Path) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        _check(path, len(members), sum(member.file_size for member in members))
        yield from ((member.filename, archive.read(member)) for member in members if _is_table(member.filename))


def _tar_members(path: Path) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(path) as archive:
        size = 0
        for count, member in enumerate(archive, start=1):
            size += member.size
            _check(path, count, size)
        for member in archive:
            if member.isfile() and _is_table(member.name) and (content := archive.extractfile(member)):
                yield member.name, content.read()


def _gunzip(path: Path) -> bytes:
    with gzip.open(path) as content:
        while content.read(1 << 24):  # gzip does not record its size reliably, so measure before keeping anything
            limits.check_bytes(path.name, content.tell())
        content.seek(0)
        return content.read()
