"""How the pages and the tile routes learn which study this server shows."""

import os
from pathlib import Path

STUDY_VARIABLE = "HPVSCOPE_STUDY"


def study_dir() -> Path:
    return Path(os.environ[STUDY_VARIABLE])
