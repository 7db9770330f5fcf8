import numpy as np
from hypothesis import strategies as st


@st.composite
def small_cohorts(draw, max_size=25):
    """Months, event, a marker and strata: tiny, heavily tied, and often degenerate."""
    row = st.tuples(st.integers(0, 8), st.booleans(), st.integers(-3, 3), st.integers(0, 1))
    months, event, marker, strata = map(np.array, zip(*draw(st.lists(row, min_size=1, max_size=max_size)), strict=True))
    return months.astype(float), event, marker.astype(float), strata
