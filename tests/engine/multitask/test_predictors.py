import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from hpvscope.multitask.groupings import choose_groupings
from hpvscope.multitask.predictors import Encoding, Predictor
from hpvscope.multitask.settings import MultitaskSettings
from hpvscope.variables import Catalog, Variable

SITE = Catalog([Variable("site", "Site", "category")])


def learn(patients, name, kind):
    patients = patients if "cohort" in patients else patients.with_columns(cohort=pl.lit("A"))
    return Encoding.learn([Predictor(name, name, kind)], patients, pl.repeat("one", len(patients), eager=True))


@pytest.mark.parametrize(
    ("name", "cells", "steps"),
    [
        ("t", ["T0", "Tis", "T1a", "pT2", "T3 (2)", "T4b", "TX", None], [0, 0, 1, 2, 3, 4, None, None]),
        ("n", ["N0", "N2c", "n3", "NX", "12"], [0, 2, 3, None, None]),
        ("stage", ["0", "I", "IB1", "iiia", "IVC", "X", "not applicable"], [0, 1, 1, 3, 4, None, None]),
    ],
)
def test_ordinal_steps(name, cells, steps):
    assert Predictor(name, name, "ordinal").read(pl.DataFrame({name: cells})).to_list() == steps


def test_unknown_is_a_level_only_in_the_cohort_that_it_was_learned_from():
    training = pl.DataFrame(
        {"hpv": ["positive", "negative", None] * 10 + [None] * 10, "cohort": ["A"] * 30 + ["B"] * 10}
    )
    encoding = learn(training, "hpv", "category")
    raw, missing = encoding.encode(pl.DataFrame({"hpv": ["Positive", None, None, None], "cohort": list("AABC")}))
    assert encoding.predictors[0].levels == ["negative", "positive", "unknown"]
    np.testing.assert_array_equal(raw, [[0, 1, 0], [0, 0, 1], [np.nan] * 3, [np.nan] * 3])
    assert missing[:, 0].tolist() == [False, True, True, True]


def test_rare_levels_are_merged_and_unseen_ones_imputed():
    encoding = learn(pl.DataFrame({"race": ["a"] * 20 + ["b"] * 6 + ["c"] * 6}), "race", "category")
    raw, missing = encoding.encode(pl.DataFrame({"race": ["a", "c", "new"], "cohort": ["A"] * 3}))
    np.testing.assert_array_equal(raw, [[1, 0], [0, 1], [np.nan] * 2])
    assert missing[:, 0].tolist() == [False, False, True]


def test_numbers_are_not_extrapolated():
    encoding = learn(pl.DataFrame({"age": np.arange(30.0, 80)}), "age", "number")
    assert encoding.encode(pl.DataFrame({"age": [5.0, 50, 999]}))[0].ravel().tolist() == [30, 50, 79]


def test_an_eighth_edition_stage_is_not_read_as_a_seventh():
    patients = pl.DataFrame({"stage": ["I", "IVA"] * 10}).with_columns(
        site=pl.lit("oropharynx"), hpv=pl.lit("positive"), edition=pl.lit("7")
    )
    new = patients.head(3).with_columns(
        edition=pl.Series(["7", "8", "8"]), hpv=pl.Series(["positive"] * 2 + ["negative"])
    )
    assert learn(patients, "stage", "ordinal").encode(new)[1][:, 0].tolist() == [False, True, False]


def test_the_three_groupings_filter_on_subsites():
    codes = ["C01.9", "C02.4", "C02.1", "C05.0", "C05.2", "C11.9", "C53.1", "C60.9", "C09.0"]
    patients = pl.DataFrame({"site_code": codes})
    ten, six, two = choose_groupings(patients, SITE, MultitaskSettings())
    assert [len(grouping.codes) for grouping in (ten, six, two)] == [10, 6, 2]
    expected = [
        "Tongue",
        "Tongue",
        None,
        None,
        "Palate",
        None,
        "Female genital",
        "Male genital",
        "Oropharynx and tonsils",
    ]
    assert six.assign(patients).to_list() == expected
    assert ten.assign(patients).is_null().equals(two.assign(patients).is_null())


def test_words_stand_in_for_a_missing_code():
    (ten, *_) = choose_groupings(pl.DataFrame({"site_code": ["C09.9"]}), SITE, MultitaskSettings())
    patients = pl.DataFrame(
        {"site": ["oropharynx"] * 3 + ["oral cavity"], "subsite": ["Tonsillar Fossa", "Base of Tongue", None, "Tongue"]}
    )
    assert ten.assign(patients).to_list() == ["Tonsil (C09)", "Base of tongue (C01)", "Oropharynx (C10)", None]


def test_a_head_and_neck_cohort_with_codes_is_grouped_by_site():
    patients = pl.DataFrame({"site_code": ["C32.0", "C02.1", "C09.9"], "site": ["larynx", "oral cavity", "oropharynx"]})
    assert [grouping.variable for grouping in choose_groupings(patients, SITE, MultitaskSettings())] == ["site"]


def test_a_grouping_can_be_replaced_but_not_overlap():
    patients = pl.DataFrame({"site_code": ["C02.1", "C09.9"]})
    settings = MultitaskSettings(task="two regions", groupings={"Two regions": {"Tongue": ["c02"], "Tonsil": ["C09"]}})
    groupings = choose_groupings(patients, SITE, settings)
    assert len(groupings) == 3
    assert groupings[0].assign(patients).to_list() == ["Tongue", "Tonsil"]
    with pytest.raises(ValidationError, match=r"C02\.4 in both"):
        MultitaskSettings(groupings={"Mine": {"a": ["C02"], "b": ["C02.4"]}})
