import pytest

from hpvscope.clinical.definitions import describe
from hpvscope.errors import InputError

from .building import OS, cohort, load_files, load_table, notices, write_csv

DEATH = {"column": "status", "yes": ["Dead"], "no": ["Alive"]}
RECURRENCE = {"column": "recurrence", "yes": ["yes"], "no": ["no"], "time": "recurred"}
DFS = {"dfs": {"time": "months", "unit": "months", "first_of": [DEATH, RECURRENCE]}}
DATED = {"os": {"start": "dx", "end": "seen", "event": DEATH}}


def outcomes(data, name="os"):
    return data.patients.select(f"^{name}_.*$").rows()


@pytest.mark.parametrize(("unit", "time"), [("days", 730.5), ("weeks", 730.5 / 7), ("months", 24), ("years", 2)])
def test_units(tmp_path, unit, time):
    data = load_table(tmp_path, {"months": [time], "status": ["dead "]}, endpoints={"os": OS["os"] | {"unit": unit}})
    assert outcomes(data) == [(pytest.approx(24), True)]


def test_time_and_event_are_known_together_and_negative_times_are_reported(tmp_path):
    table = {"months": [0, -2, "", 5, 5], "status": ["Dead", "Alive", "Dead", "", "[Unknown]"]}
    data = load_table(tmp_path, table, endpoints=OS)
    assert outcomes(data) == [(0, True)] + [(None, None)] * 4
    assert [(notice["row"], notice["patient_id"]) for notice in notices(data, "negative time")] == [(3, "P2")]


def test_unlisted_codes_and_a_wrong_unit_stop_the_run(tmp_path):
    with pytest.raises(InputError, match="row 3, column 'status': 'DOD' is not listed under `yes` or `no`"):
        load_table(tmp_path, {"months": [1] * 10, "status": ["Alive", "DOD"] * 5}, endpoints=OS)
    with pytest.raises(InputError, match=r"'1500' is not a follow-up in months.*Check the unit"):
        load_table(tmp_path, {"months": [1500, 2500], "status": ["Alive", "Dead"]}, endpoints=OS)


def test_follow_up_split_over_two_columns(tmp_path):
    table = {
        "months": [10, "", 10, 10, 10, 10, 10],
        "died": ["", 20, 30, "", -1, 5, 5],
        "status": ["Alive", "Dead", "Dead", "Dead", "Dead", "Dead", "Alive"],
    }
    data = load_table(tmp_path, table, endpoints={"os": OS["os"] | {"event": DEATH | {"time": "died"}}})
    assert outcomes(data) == [(10, False), (20, True), (30, True), (10, True), (None, None), (5, True), (10, False)]
    expected = {"event without a date": 5, "negative time": 6, "contact after death": 7, "death date of a survivor": 8}
    assert dict(data.notices.select("kind", "row").rows()) == expected


def test_first_of_several_events(tmp_path):
    cases = {
        (20, "Alive", "no", ""): (20, False, None),
        (20, "Dead", "no", ""): (20, True, "death"),
        (20, "Dead", "yes", 8): (8, True, "recurrence"),
        (20, "Dead", "yes", 20): (20, True, "recurrence"),
        (20, "Alive", "yes", 25): (25, True, "recurrence"),
        (20, "Dead", "", ""): (20, True, "death"),
        (20, "Alive", "", ""): (None, None, None),
        (20, "Dead", "yes", ""): (None, None, None),
    }
    table = dict(zip(("months", "status", "recurrence", "recurred"), zip(*cases, strict=True), strict=True))
    data = load_table(tmp_path, table, endpoints=DFS)
    assert outcomes(data, "dfs") == list(cases.values())
    assert dict(data.notices.select("kind", "row").rows()) == {"event after last contact": 6, "event without a date": 9}


def test_a_listed_blank_means_no_but_absence_and_dispute_do_not(tmp_path):
    first = write_csv(tmp_path / "a.csv", {"months": [20] * 4, "status": ["Alive"] * 4})
    table = {"id": ["P1", "P2", "P3", "P3"], "recurrence": ["", "unknown", "yes", "no"], "recurred": [""] * 4}
    endpoints = {"dfs": DFS["dfs"] | {"first_of": [DEATH, RECURRENCE | {"no": ["", "no"]}]}}
    data = load_files(first, write_csv(tmp_path / "b.csv", table), endpoints=endpoints)
    assert data.patients["dfs_event"].to_list() == [False, None, None, None]


def test_a_date_alone_can_be_the_event(tmp_path):
    table = {"dx": ["2020-01-01"] * 3, "seen": ["2020-01-31"] * 3, "died": ["1 March 2020", "", "unknown"]}
    data = load_table(tmp_path, table, endpoints={"os": DATED["os"] | {"event": {"date": "died", "no": [""]}}})
    assert outcomes(data) == [(pytest.approx(60 / 30.4375), True), (pytest.approx(30 / 30.4375), False), (None, None)]


@pytest.mark.parametrize(("never", "listed"), [("NA", [""]), ("'--", [""]), ("none", ["none"])])
def test_survivors_are_kept_where_a_program_spells_out_the_blank(tmp_path, never, listed):
    table = {"dx": ["2020-01-01"] * 3, "seen": ["2020-01-31"] * 3, "died": ["2020-03-01", never, "unknown"]}
    data = load_table(tmp_path, table, endpoints={"os": DATED["os"] | {"event": {"date": "died", "no": listed}}})
    assert data.patients["os_event"].to_list() == [True, False, None]


def test_day_or_month_first_is_proven_or_asked(tmp_path):
    def days(seen, **settings):
        table = {"dx": ["01/02/2020"] * len(seen), "seen": seen, "status": ["Dead"] * len(seen)}
        return round(outcomes(load_table(tmp_path, table, endpoints=DATED, **settings))[0][0] * 30.4375)

    assert (days(["13/02/2020"]), days(["02/13/2020 10:30 AM"])) == (12, 42)
    assert days(["03/02/2020"], date_order="day first") == 2
    with pytest.raises(InputError, match=r"row 2, column 'dx': '01/02/2020' does not show.*date_order"):
        days(["03/02/2020"])
    with pytest.raises(InputError, match="both orders"):
        days(["13/02/2020", "02/13/2020"])


def test_definitions_agree_across_cohorts_only_if_they_mean_the_same():
    def definition(*headers, **settings):
        events = [RECURRENCE | {"column": header} for header in headers]
        return describe(
            cohort("t.csv", endpoints={"dfs": DFS["dfs"] | {"first_of": events, **settings}}), "dfs"
        ).definition

    assert definition("Local", "Regional", "Distant", "died") == definition("relapse", "Death")
    assert definition("relapse", "Death") == "recurrence or death from any cause"
    assert (
        len(
            {
                definition("relapse", "Death"),
                definition("relapse"),
                definition("Local", "Death"),
                definition("DFS_STATUS"),
            }
        )
        == 4
    )
    assert definition("DFS_STATUS", definition="as in the protocol") == "as in the protocol"
