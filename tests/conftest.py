import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

SHARED_DATA = Path(os.environ.get("HPVSCOPE_TEST_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def shared():
    """The folder of real public data, which is not part of the project."""
    if not SHARED_DATA.is_dir():
        reason = f"real test data is absent: {SHARED_DATA} (set HPVSCOPE_TEST_DATA)"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return SHARED_DATA
