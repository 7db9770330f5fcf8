"""The variables that hpvscope knows by name."""

from dataclasses import dataclass

from hpvscope.variables import Variable

NOT_APPLICABLE = "not applicable"
RESULTS = ("negative", "positive")
YES_NO = ("no", "yes")
PATHOLOGIST_PREFIX = "pathologist_"


@dataclass(frozen=True)
class NumberRule:
    highest: float
    beside: str  # a pattern for the text that may stand beside the number
    factors: dict[str, float]  # from each unit that a mapping may name to the variable's own


NUMBER_RULES = {
    "age": NumberRule(120, "years?(?: old)?|yrs?|y|jahre|ans", {"years": 1, "months": 1 / 12, "days": 1 / 365.25}),
    "pack_years": NumberRule(500, "pack.?years?|p/?y", {"pack-years": 1}),
    "tumor_size_mm": NumberRule(500, "mm", {"mm": 1, "cm": 10}),
    "ecog": NumberRule(5, "(?:ecog|who|ps)(?:[ -]?p[st])?", {}),
    "positive_nodes": NumberRule(98, "nodes?", {}),
}


def _mapped(name: str, label: str, levels: tuple[str, ...] = ()) -> Variable:
    return Variable(name, label, "category", levels=levels)


def _derived(name: str, label: str, levels: tuple[str, ...], note: str) -> Variable:
    return Variable(name, label, "category", "derived", levels=levels, note=note)


_STAGES = ("I", "II", "III", "IV", NOT_APPLICABLE)
_SCOPE = "For invasive squamous carcinoma of the oropharynx."

_VARIABLES = (
    Variable("age", "Age", "number", unit="years"),
    _mapped("sex", "Sex", ("female", "male")),
    _mapped("race", "Race"),
    _mapped("registry", "Registry"),
    _mapped("site", "Primary site"),
    _mapped("subsite", "Subsite"),
    _mapped("site_code", "Site code (ICD-O-3)"),
    _mapped("histology", "Histology"),
    _derived("squamous", "Invasive squamous carcinoma", YES_NO, "Read from the histology."),
    _mapped("grade", "Grade"),
    Variable("tumor_size_mm", "Tumor size", "number", unit="mm"),
    _mapped("hpv", "HPV status", RESULTS),
    _mapped("p16", "p16 staining", RESULTS),
    _mapped("hpv_dna", "HPV DNA test", RESULTS),
    _derived("p16_dna", "p16 and HPV DNA", ("p16- DNA-", "p16- DNA+", "p16+ DNA-", "p16+ DNA+"), "Needs both tests."),
    _mapped("smoking", "Smoking", ("never", "former", "current")),
    Variable("pack_years", "Pack-years", "number"),
    Variable("ecog", "ECOG performance status", "number"),
    _mapped("t", "Clinical T category"),
    _mapped("n", "Clinical N category"),
    _mapped("m", "M category"),
    _mapped("stage", "Clinical stage"),
    _mapped("pt", "Pathological T category"),
    _mapped("pn", "Pathological N category"),
    _mapped("pathological_stage", "Pathological stage"),
    _mapped("edition", "AJCC edition"),
    Variable("positive_nodes", "Positive lymph nodes", "number"),
    _derived("ajcc8_stage", "Clinical stage (AJCC 8, derived)", _STAGES, f"{_SCOPE} p16-positive only."),
    _derived(
        "ajcc8_pathological_stage",
        "Pathological stage (AJCC 8, derived)",
        _STAGES,
        f"{_SCOPE} p16-positive only. From pT and the count of positive nodes, never from a recorded pN.",
    ),
    _derived(
        "ang_risk",
        "Ang risk group",
        ("low", "intermediate", "high", NOT_APPLICABLE),
        f"{_SCOPE} HPV-negative T1, which the trial did not include, is treated as T2.",
    ),
    _derived(
        "hn002",
        "NRG-HN002 stage and smoking criteria",
        ("does not meet", "meets", NOT_APPLICABLE),
        f"{_SCOPE} Meeting the criteria is not eligibility for the trial.",
    ),
    _mapped("treatment", "Treatment"),
    _mapped("primary_surgery", "Surgery of the primary tumor"),
    _mapped("node_surgery", "Lymph node surgery"),
    _mapped("first_primary", "First primary cancer", YES_NO),
    Variable("slide", "Slide files", "text"),
    _mapped("specimen", "Specimen type"),
    _mapped("timing", "Specimen timing"),
)
STANDARD = {variable.name: variable for variable in _VARIABLES}
ALWAYS_PRESENT = ("age", "site", "hpv", "p16")
RECORDED_STAGING = ("t", "n", "stage", "pt", "pn", "pathological_stage")


def standard_variable(name: str) -> Variable | None:
    if name.startswith(PATHOLOGIST_PREFIX):
        reader = name.removeprefix(PATHOLOGIST_PREFIX).replace("_", " ").title()
        return _mapped(name, f"Pathologist {reader}", RESULTS)
    return STANDARD.get(name)
