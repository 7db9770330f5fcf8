"""How the pages and the tile routes learn which study this server shows, and to whom."""

import os
from pathlib import Path

STUDY_VARIABLE = "HPVSCOPE_STUDY"
SHARED_VARIABLE = "HPVSCOPE_SHARED"


def study_dir() -> Path:
    return Path(os.environ[STUDY_VARIABLE])


def is_shared() -> bool:
    """Whether people other than the one who started the server are expected to connect."""
    return bool(os.environ.get(SHARED_VARIABLE))
