import runpy
from pathlib import Path

import pytest

from hpvscope.nets.cells import CellDetector
from hpvscope.nets.training.folder import list_entries, read_samples
from hpvscope.nets.tumor import TumorSegmenter

LAY_OUT = Path(__file__).resolve().parents[3] / "scripts" / "lay_out_training_data.py"


@pytest.fixture(scope="session")
def public_folders(shared, tmp_path_factory):
    out = tmp_path_factory.mktemp("training-data")
    runpy.run_path(str(LAY_OUT))["lay_out"](shared / "imaging", out)
    return out


@pytest.fixture(scope="session")
def held_out(public_folders):
    """Reads one split of the public data for one network."""

    def read(kind, split):
        entries, _ = list_entries(public_folders / kind, kind)
        return read_samples([entry for entry in entries if entry.split == split], kind)

    return read


@pytest.fixture(scope="session")
def validation_cells(held_out):
    return held_out("cells", "validation")


@pytest.fixture(scope="session")
def validation_tumor(held_out):
    return held_out("tumor", "validation")


@pytest.fixture(scope="session")
def detector():
    return CellDetector.load()


@pytest.fixture(scope="session")
def segmenter():
    return TumorSegmenter.load()
