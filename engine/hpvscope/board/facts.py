"""A patient's record, in the words of a tumor board."""

import re
from typing import Any

from hpvscope.board.card import NOT_RECORDED
from hpvscope.store.study import Study

Row = dict[str, Any]
_NUMBER_OR_DATE = re.compile(r"\d{3}|\d[ ./-]\d")  # a column headed Specimen often holds the accession number


def clinical_facts(patient: Row, slides: list[Row]) -> dict[str, str]:
    age, ecog = patient.get("age"), patient.get("ecog")
    recorded = [row.get(name) or "unknown" for row in slides or [patient] for name in ("specimen", "timing")]
    specimens = [words for words in recorded if words != "unknown" and not _NUMBER_OR_DATE.search(words)]
    facts = {
        "Age": None if age is None else f"{int(age)} years",
        "Sex": patient.get("sex"),
        "Performance status": None if ecog is None else f"ECOG {ecog:g}",
        "Site": patient.get("site"),
        "Subsite": patient.get("subsite"),
        "TNM": _tnm(patient),
        **_derived(patient),
        "Smoking": _smoking(patient),
        "Specimen": ", ".join(dict.fromkeys(specimens)),
    }
    return {label: value or NOT_RECORDED for label, value in facts.items()}


def laboratory_results(patient: Row) -> dict[str, str]:
    results = {"p16": patient.get("p16"), "HPV DNA": patient.get("hpv_dna"), "HPV status": patient.get("hpv")}
    if _tests_disagree(patient):
        results["HPV status"] = results["HPV status"] or "discordant"
    return {label: value or NOT_RECORDED for label, value in results.items()}


def disagreements(patient: Row) -> list[str]:
    found = ["p16 and HPV DNA disagree."] if _tests_disagree(patient) else []
    tier, result = patient.get("hpv_ps_tier"), patient.get("hpv") or patient.get("p16")
    if (tier, result) in (("high", "negative"), ("low", "positive")):
        test = "HPV" if patient.get("hpv") else "p16"
        found.append(f"HPV-ps is {tier}, but the laboratory found {test} {result}. The laboratory result stands.")
    return found


def known_outcome(study: Study, patient: Row) -> str:
    outcomes = [
        f"{endpoint.label}: {'event at' if patient[f'{endpoint.name}_event'] else 'no event by'} {months:.0f} months"
        for endpoint in study.endpoints
        if endpoint.cohort == patient["cohort"] and (months := patient[f"{endpoint.name}_months"]) is not None
    ]
    return "; ".join(outcomes) or "none yet"


def _tests_disagree(patient: Row) -> bool:
    return {patient.get("p16"), patient.get("hpv_dna")} == {"positive", "negative"}


def _tnm(patient: Row) -> str | None:
    categories = [
        f"{prefix}{patient[name]}"
        for prefix, name in (("c", "t"), ("c", "n"), ("p", "pt"), ("p", "pn"), ("", "m"))
        if patient.get(name)
    ]
    if not categories:
        return None
    edition = f"AJCC {patient['edition']}" if patient.get("edition") else f"edition {NOT_RECORDED}"
    return f"{' '.join(categories)} ({edition})"


def _derived(patient: Row) -> dict[str, str]:
    labels = {
        "ajcc8_stage": "Clinical stage, AJCC 8 (derived)",
        "ajcc8_pathological_stage": "Pathological stage, AJCC 8 (derived)",
        "ang_risk": "Ang 2010 risk group",
    }
    return {label: patient[name] for name, label in labels.items() if patient.get(name) not in (None, "not applicable")}


def _smoking(patient: Row) -> str:
    exact, least, most = (patient.get(f"pack_years{suffix}") for suffix in ("", "_min", "_max"))
    amounts = (("", exact), ("up to ", most), ("from ", least))
    amount = next((f"{words}{round(value, 1):g} pack-years" for words, value in amounts if value is not None), None)
    return ", ".join(filter(None, (patient.get("smoking"), None if patient.get("smoking") == "never" else amount)))
