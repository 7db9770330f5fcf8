import polars as pl
import pytest
from lifelines import KaplanMeierFitter

from hpvscope import open_study
from hpvscope.board.cases import find_patient, patient_card
from hpvscope.board.storage import Case, Shown
from hpvscope.errors import InputError


@pytest.fixture(scope="module")
def demo(demo_study):
    return open_study(demo_study)


def card_of(study, patient_id):
    return patient_card(study, *find_patient(study, patient_id))


def test_a_new_patient_has_scores_and_no_outcome(demo):
    card, row = card_of(demo, "sim-c-043"), demo.patients.filter(patient_id="SIM-C-043").row(0, named=True)
    assert card.outcome == "none yet"
    assert card.facts["TNM"] == f"c{row['t']} c{row['n']} M0 (AJCC 7)"
    assert card.markers[0].finding == f"{row['hpv_ps_tier']} ({row['hpv_ps']:.2f})"
    training = demo.patients.filter(hpv_ps_basis="out_of_fold")["hpv_ps"]
    assert card.markers[0].percentile == pytest.approx(100 * (training < row["hpv_ps"]).mean())
    assert card.markers[0].cutoff_percentiles == pytest.approx([30, 70], abs=1.5)
    assert card.prognosis.finding == f"{row['survival_5y']:.0%}"


def test_til_risk_does_not_apply_without_p16(demo):
    patient = demo.patients.filter(pl.col("til_risk_dfs").is_not_null(), p16="negative")["patient_id"][0]
    (risk, *_) = [marker for marker in card_of(demo, patient).markers if marker.label.startswith("TIL risk")]
    assert (risk.finding, risk.percentile) == ("does not apply", None)
    assert "p16" in risk.detail


def test_a_score_at_a_cutoff_is_marked(demo):
    distance = (pl.col("hpv_ps") - demo.variables["hpv_ps"].cutoffs[1]).abs()
    ranked = demo.patients.drop_nulls("hpv_ps").sort(distance)["patient_id"]
    lowest = demo.patients.sort("hpv_ps", nulls_last=True)["patient_id"][0]
    assert "Near a cut-off" in card_of(demo, ranked[0]).markers[0].caution
    assert "Near a cut-off" not in card_of(demo, lowest).markers[0].caution


def test_disagreement_with_the_laboratory_is_flagged():
    from hpvscope.board.facts import disagreements

    assert disagreements({"hpv": "positive", "hpv_ps_tier": "medium"}) == []
    assert (
        "HPV-ps is high, but the laboratory found HPV negative"
        in disagreements({"hpv": "negative", "hpv_ps_tier": "high"})[0]
    )
    assert len(disagreements({"p16": "positive", "hpv_dna": "negative", "hpv_ps_tier": "low"})) == 2


def test_a_blurred_slide_says_why_without_naming_the_patient(demo):
    card = card_of(demo, "SIM-B-002")
    assert "in focus" in card.quality[0]
    assert card.markers[0].finding == "no score"
    assert "SIM-B" not in card.model_dump_json()


def test_the_curve_is_that_of_the_other_similar_patients(radcure_study):
    study = open_study(radcure_study)
    alike = study.patients.filter(site="oropharynx", hpv="positive", ang_risk="intermediate")
    card, others = card_of(study, alike["patient_id"][0]), alike[1:]
    five_years = KaplanMeierFitter().fit(others["os_months"].to_numpy(), others["os_event"].to_numpy()).predict(60)
    assert card.peers.summary.startswith(f"{others.height} patients, {others['os_event'].sum()} events")
    assert f"5 years {five_years:.0%}" in card.peers.summary
    assert "Ang 2010 intermediate risk" in card.peers.description
    assert card.laboratory == {"p16": "not recorded", "HPV DNA": "not recorded", "HPV status": "positive"}
    assert "no slides" in card.markers[0].detail


def test_changes_stay_flagged_after_the_case_is_shown_again(demo):
    now = card_of(demo, "SIM-C-043")
    before = now.model_copy(update={"laboratory": now.laboratory | {"p16": "not recorded"}, "outcome": "secret"})
    case = Case(cohort="Hospital C", patient_id="SIM-C-043", shown=[Shown(card=now)])
    assert case.changes(now) == ""
    case.shown.insert(0, Shown(card=before))
    assert case.changes(now).endswith(": p16 was not recorded.")


def test_an_unknown_patient_is_an_error(demo):
    with pytest.raises(InputError, match="no patient 'nobody'"):
        find_patient(demo, "nobody")
