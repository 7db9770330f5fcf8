import pytest

from hpvscope.errors import InputError
from hpvscope.study.config import load_config

COHORT = '[[cohort]]\nname = "A"\nslides = "slides"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (COHORT + 'rol = "training"', r"cohort\[1\].rol: is not a known setting"),
        (COHORT + COHORT, "same name"),
        (COHORT + '[models.hpv]\ncohorts = ["B"]', "models.hpv.cohorts names B; use A"),
        ('[[cohort]]\nname = "A"', "`tables`, `slides` or both"),
        ('[[cohort]]\nslides = "C:\\slides"', "line 2"),
        ("format_version = 99\nnew = 1", "newer hpvscope"),
        ("", "cohort: is missing"),
    ],
)
def test_a_faulty_file_names_the_place(tmp_path, text, message):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "study.toml")


def test_reads_a_file_saved_by_notepad(tmp_path):
    (tmp_path / "study.toml").write_text(COHORT, encoding="utf-8-sig", newline="\r\n")
    assert load_config(tmp_path / "study.toml").cohort[0].slides == "slides"
