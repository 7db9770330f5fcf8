"""SEER exports. Real ones may not be redistributed, so every file here is constructed."""

import csv
import gzip
import io

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hpvscope.clinical import seer_values
from hpvscope.clinical.seer import companion_files, is_seer, read_seer
from hpvscope.errors import InputError

quick = settings(
    derandomize=True, deadline=None, max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture]
)

# By standard name: the header, the position in the files of November 2017, and (label, code, standard value).
FIELDS = {
    "sex": ("Sex", 24, [("Male", "1", "male"), ("Female", "2", "female")]),
    "age": (
        "Age recode with single ages and 100+",
        25,
        [("44 years", "044", "44"), ("100+ years", "100", "100"), ("Unknown", "999", None)],
    ),
    "site_code": (
        "Primary Site - labeled",
        43,
        [("C09.9-Tonsil, NOS", "C099", "C09.9"), ("C01.9-Base of tongue, NOS", "C019", "C01.9")],
    ),
    "grade": (
        "Grade (thru 2017)",
        58,
        [
            ("Poorly differentiated; Grade III", "3", "G3"),
            ("Undifferentiated; anaplastic; Grade IV", "4", "G4"),
            ("B-cell; pre-B; B-precursor", "6", None),
        ],
    ),
    "tumor_size_mm": (
        "CS tumor size (2004-2015)",
        96,
        [
            ("025", "025", "25"),
            ("990", "990", "0.5"),
            ("993", "993", "25"),
            ("996", "996", None),
            ("Blank(s)", "", None),
        ],
    ),
    "t": (
        "Derived AJCC T, 6th ed (2004-2015)",
        128,
        [("T1aNOS", "80", "T1a"), ("T4NOS", "49", "T4"), ("Tis", "05", "Tis"), ("TX", "99", None), ("NA", "88", None)],
    ),
    "n": ("Derived AJCC N, 6th ed (2004-2015)", 130, [("N2b", "22", "N2b"), ("N0", "00", "N0"), ("NX", "99", None)]),
    "stage": (
        "Derived AJCC Stage Group, 6th ed (2004-2015)",
        134,
        [
            ("IB1", "16", "IB"),
            ("IINOS", "31", "II"),
            ("IVA", "72", "IVA"),
            ("0is", "02", "0"),
            ("UNK Stage", "99", None),
        ],
    ),
    "primary_surgery": (
        "RX Summ--Surg Prim Site (1998+)",
        159,
        [("00", "00", "none"), ("14", "14", "destruction"), ("31", "31", "resection"), ("99", "99", None)],
    ),
    "node_surgery": (
        "RX Summ--Scope Reg LN Sur (2003+)",
        161,
        [
            ("None", "0", "none"),
            ("Number of regional lymph nodes removed unknown", "3", "removed, number unknown"),
            ("Unknown or not applicable", "9", None),
        ],
    ),
    "vital_status": (
        "Vital status recode (study cutoff used)",
        265,
        [("Alive", "1", "alive"), ("Dead", "0", "dead"), ("Dead", "4", "dead")],
    ),
    "cancer_death": (
        "SEER cause-specific death classification",
        272,
        [("Alive or dead of other cause", "0", "no"), ("Dead (attributable to this cancer dx)", "1", "yes")],
    ),
    "os_months": ("Survival months", 301, [("0007", "0007", "7"), ("0000", "0000", "0"), ("Unknown", "9999", None)]),
}
HEADERS = ["Patient ID", *(header for header, _, _ in FIELDS.values())]
tumors = st.lists(st.tuples(*(st.sampled_from(options) for _, _, options in FIELDS.values())), min_size=1, max_size=6)
ONE = [tuple(options[0] for _, _, options in FIELDS.values())]


def write_listing(folder, headers, rows, *, delimiter="\t", names=True, newline="\r\n", zipped=False, extra=""):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=newline).writerows([headers] * names + rows)
    data = folder / ("export.txt.gz" if zipped else "export.txt")
    data.write_bytes(gzip.compress(text.getvalue().encode()) if zipped else text.getvalue().encode())
    variables = "".join(f"Var{number}Name={header}\n" for number, header in enumerate(headers, start=1))
    (folder / "export.dic").write_text(
        "[System]\nOutput filename=C:\\Users\\me\\first name.txt\nDatabase name=100% of SEER, a=b\n\n"
        f'[Session Options]\nType=Case Listing\n\n[Export Options]\nMissing character="NA"\n\n'
        f"[Variables]\n{variables}{extra}",
        newline=newline,
    )
    return data


def listed(folder, **columns):
    headers = list(columns)
    return read_seer(write_listing(folder, headers, [list(row) for row in zip(*columns.values(), strict=True)]))


def record(number, tumor, changes=()):
    line = [" "] * 362
    cells = {start: code for (_, start, _), (_, code, _) in zip(FIELDS.values(), tumor, strict=True)}
    for start, code in ({1: f"{number:08d}"} | cells | dict(changes)).items():
        line[start - 1 : start - 1 + len(code)] = code
    return "".join(line)


def assert_decoded(table, rows):
    assert table["patient_id"].to_list() == [f"{number:08d}" for number in range(len(rows))]
    assert table.select(list(FIELDS)).rows() == [tuple(value for _, _, value in row) for row in rows]
    assert set(table.dtypes) == {pl.String}


@quick
@given(
    rows=tumors,
    delimiter=st.sampled_from("\t,;"),
    names=st.booleans(),
    newline=st.sampled_from(["\n", "\r\n"]),
    zipped=st.booleans(),
    numeric=st.booleans(),
    by_dictionary=st.booleans(),
)
def test_every_form_of_a_listing_gives_the_same_patients(
    tmp_path_factory, rows, delimiter, names, newline, zipped, numeric, by_dictionary
):
    folder = tmp_path_factory.mktemp("listing")
    cells = [[f"{number:08d}", *(cell[numeric] or "1022" for cell in row)] for number, row in enumerate(rows)]
    formats = "".join(
        f"[Format={header}]\n"
        + "".join(f'{(code or "1022").lstrip("0") or 0}="{label}"\n' for label, code, _ in options)
        for header, _, options in FIELDS.values()
    )
    options = {"delimiter": delimiter, "names": names, "newline": newline, "zipped": zipped, "extra": formats * numeric}
    data, dictionary = write_listing(folder, HEADERS, cells, **options), folder / "export.dic"
    named, other = (dictionary, data) if by_dictionary else (data, dictionary)
    assert is_seer(named)
    assert companion_files(named) == [other]
    assert_decoded(read_seer(named), rows)


@quick
@given(rows=tumors, newline=st.sampled_from(["\n", "\r\n"]), trimmed=st.booleans())
def test_fixed_width_files_give_the_same_patients(tmp_path, rows, newline, trimmed):
    lines = [record(number, row) for number, row in enumerate(rows)]
    path = tmp_path / "OTHER.TXT"
    path.write_text("".join(f"{line.rstrip() if trimmed else line}\n" for line in lines) + "\n", newline=newline)
    assert is_seer(path)
    assert_decoded(read_seer(path), rows)


@quick
@given(st.text(alphabet="ctnmpisx0129 -+.()ab", max_size=8))
def test_no_cell_crashes_a_decoder(cell):
    for name in ("age", "year", "months", "topography", "histology", "grade", "stage", "size_mm", "sequence"):
        assert isinstance(getattr(seer_values, name)(cell), str | None)


def test_a_listing_is_read_without_its_dictionary_and_keeps_other_columns(tmp_path):
    path = tmp_path / "cases.csv"
    path.write_text(
        "My export\n\nAge recode with <1 year olds,Primary Site,Survival months,Vital status recode (x),Income,Stage\n"
        "60-64 years,99,12,Dead,low,early\n85+ years,539,3,Alive,high,late\n"
    )
    table = read_seer(path)
    assert table.select("patient_id", "age", "site_code", "site", "Income").rows() == [
        ("cases-1", "62", "C09.9", "oropharynx", "low"),
        ("cases-2", "85", "C53.9", "cervix", "high"),
    ]


def test_headers_that_r_has_rewritten_are_recognised(tmp_path):
    path = tmp_path / "cases.csv"
    path.write_text(
        '"","Derived.AJCC.T..6th.ed..2004.2015.","Survival.months","Vital.status.recode..study.cutoff.used."\n'
        '"1","T2",12,"Dead"\n'
    )
    assert is_seer(path)
    assert read_seer(path).select("t", "os_months", "vital_status").rows() == [("T2", "12", "dead")]


def test_a_patient_keeps_only_the_earliest_tumor(tmp_path):
    columns = {
        "Patient ID": ["1", "1", "2"],
        "Sequence number": ["2nd of 2 or more primaries", "1st of 2 or more primaries", "3rd of 3 or more primaries"],
        "Primary Site": ["211", "99", "539"],
    }
    table = listed(tmp_path, **columns).select("patient_id", "site_code", "first_primary", "tumors_listed")
    assert table.rows() == [("1", "C09.9", "yes", "2"), ("2", "C53.9", "no", "1")]


def test_a_patients_categories_come_from_one_edition(tmp_path):
    columns = {
        "Derived AJCC T, 6th ed (2004-2015)": ["T2", "Blank(s)", "Blank(s)"],
        "Derived AJCC N, 6th ed (2004-2015)": ["NX", "Blank(s)", "Blank(s)"],
        "Derived AJCC N, 7th ed (2010-2015)": ["N2b", "Blank(s)", "Blank(s)"],
        "Derived SEER Combined T (2016-2017)": ["Blank(s)", "p1B", "Blank(s)"],
        "Derived EOD 2018 T (2018+)": ["Blank(s)", "Blank(s)", "T3"],
        "Derived EOD 2018 Stage Group (2018+)": ["Blank(s)", "Blank(s)", "4A"],
    }
    assert listed(tmp_path, **columns).select("t", "n", "stage", "edition").rows() == [
        ("T2", None, None, "6"),
        ("T1b", None, None, "7"),
        ("T3", None, "IVA", "8"),
    ]


def test_site_specific_factor_10_is_hpv_only_in_the_oropharynx(tmp_path):
    changes = [{285: "030"}, {285: "010"}, {285: "030", 43: "C519", 53: "80702"}]
    path = tmp_path / "OTHER.TXT"
    path.write_text("\n".join(record(number, ONE[0], change) for number, change in enumerate(changes)))
    table = read_seer(path)
    assert table["hpv"].to_list() == ["positive", "negative", None]
    assert table.select("histology", "stage").row(2) == ("squamous cell neoplasm in situ", "0")


def test_a_layout_moves_the_fields_and_stacks_a_release(tmp_path):
    layout = tmp_path / "read.seer.research.sas"
    layout.write_text(
        "infile seer9 lrecl=130;\ninput\n @ 1 PUBCSNUM $char8. /* Patient ID */\n @ 9 YEAR_DX $char3.\n"
        " @ 12 PRIMSITE $char3.\n @ 15 STAT_REC $char1.\n @ 16 SRV_TIME_MON $char4. ;"
    )
    (tmp_path / "seer9").mkdir()
    (tmp_path / "seer9" / "OTHER.TXT").write_text("0000000120409900012".ljust(130, "0") + "\n")
    (tmp_path / "seer9" / "FEMGEN.TXT").write_text(
        "".join(line.ljust(130, "0") + "\n" for line in ("0000000221553910070", "0000000321556910070"))
    )
    assert read_seer(layout).select("year_of_diagnosis", "site_code", "vital_status", "os_months").rows() == [
        ("2015", "C53.9", "alive", "70"),
        ("2004", "C09.9", "dead", "12"),
    ]
    assert len(companion_files(layout)) == 2
    assert read_seer(tmp_path / "seer9" / "FEMGEN.TXT").height == 2
    assert companion_files(tmp_path / "seer9" / "FEMGEN.TXT") == [layout]


@pytest.mark.parametrize("damage", [lambda line: line[:250], lambda line: line[:20] + "00" + line[20:]])
def test_a_record_that_does_not_fit_the_layout_is_refused(tmp_path, damage):
    path = tmp_path / "OTHER.TXT"
    path.write_text(f"{record(0, ONE[0])}\n{damage(record(1, ONE[0]))}\n")
    with pytest.raises(InputError, match=r"OTHER.TXT, row 2 does not follow"):
        read_seer(path)


@pytest.mark.parametrize("header", ["Vital status recode (study cutoff used)", "Age recode with <1 year olds"])
def test_ambiguous_codes_are_refused(tmp_path, header):
    with pytest.raises(InputError, match="no label"):
        listed(tmp_path, **{"Patient ID": ["1"], header: ["1"]})


def test_unquoted_commas_and_lost_files_are_named(tmp_path):
    data = write_listing(tmp_path, ["Patient ID", "Primary Site - labeled"], [], delimiter=",")
    data.write_text("1,C09.9-Tonsil, NOS\n2,C09.9-Tonsil, NOS\n")
    with pytest.raises(InputError, match="row 1 has more cells"):
        read_seer(data)
    data.unlink()
    with pytest.raises(InputError, match="no data file beside it"):
        read_seer(tmp_path / "export.dic")


def test_ordinary_tables_are_left_alone(tmp_path):
    path = tmp_path / "table.txt"
    path.write_text("id\tSurvival months\tStatus\n00000001\t12\tDead\n")
    assert not is_seer(path)
    assert companion_files(path) == []
