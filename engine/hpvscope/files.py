"""Writing files so that a crash leaves the old content or the new, and checking stored format versions."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hpvscope.errors import NewerFormat

PARTIAL_PREFIX = ".partial-"


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a path beside `target`, with its suffix, that replaces `target` once the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:12]}{target.suffix}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(target: Path, content: bytes) -> None:
    with atomic_path(target) as partial:
        partial.write_bytes(content)


def write_text(target: Path, text: str) -> None:
    write_bytes(target, text.encode())


def check_format(source: Path, found: int, supported: int) -> None:
    if found > supported:
        raise NewerFormat(
            f"{source} was written by a newer hpvscope (format {found}; this one reads up to {supported}). "
            "Upgrade hpvscope to open it."
        )
