import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpvscope.pipeline.matching import PatientFinder, Unmatched

FINDER = PatientFinder(["1", "12", "123", "036", "TCGA-CR-7395", "7", "7-1", "A 5"])


@pytest.mark.parametrize(
    ("name", "patient"),
    [
        ("12.svs", "12"),
        ("123.svs", "123"),
        ("123_12.svs", "123"),
        ("12_1.ome.tif", "12"),
        ("PrimaryTumor_HE_036.svs", "036"),
        ("tcga-cr-7395-01a-01-ts1.svs", "TCGA-CR-7395"),
        ("12/HE.svs", "12"),
        ("12/12_1.svs", "12"),
        ("Slide 12.svs", "12"),
        ("Patient 12_1.svs", "12"),
        ("7-1.svs", "7-1"),
        ("7.svs", "7"),
        ("a_5 HE.ndpi", "A 5"),
    ],
)
def test_finds_the_patient(name, patient):
    assert FINDER.by_file_name(name) == patient


@pytest.mark.parametrize("name", ["1234.svs", "999_1.svs", "36.svs", "7-3.svs", "12/123.svs", "x12.svs"])
def test_gives_a_doubtful_slide_to_nobody(name):
    with pytest.raises(Unmatched):
        FINDER.by_file_name(name)


@pytest.mark.parametrize("name", ["1/999.svs", "Slide 1 - 123.svs", "HE_1_999.svs", "S-12-4432.svs", "Block 1 HE.svs"])
def test_the_number_of_a_batch_slide_or_year_is_no_patient(name):
    with pytest.raises(Unmatched):
        FINDER.by_file_name(name)


@pytest.mark.parametrize("name", ["036/1.svs", "PrimaryTumor_HE_036_2.svs"])
def test_a_number_too_short_for_an_id_raises_no_doubt(name):
    assert PatientFinder(["001", "002", "036"]).by_file_name(name) == "036"


@given(st.sets(st.integers(1, 300), min_size=1), st.integers(1, 300), st.sampled_from(["", "_1", "-HE-2", " (2)"]))
def test_a_numbered_slide_goes_only_to_its_own_patient(numbers, owner, ending):
    finder = PatientFinder(map(str, numbers))
    if owner in numbers:
        assert finder.by_file_name(f"{owner}{ending}.svs") == str(owner)
    else:
        with pytest.raises(Unmatched):
            finder.by_file_name(f"{owner}{ending}.svs")
