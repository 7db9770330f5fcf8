"""Everything that a tumor board sees about one case. It holds no identifier, and is stored as shown."""

from pydantic import BaseModel

NOT_RECORDED = "not recorded"


class MarkerPlace(BaseModel):
    label: str
    finding: str  # the score and its locked tier, or "no score"
    detail: str = ""  # its place in the reference cohort, or why the marker does not apply
    caution: str = ""
    percentile: float | None = None
    cutoff_percentiles: list[float] = []


class Prognosis(BaseModel):
    finding: str
    detail: str
    associations: list[str] = []
    imputed: list[str] = []


class Peers(BaseModel):
    """Survival of the other patients like this one. Without a curve, `summary` says why."""

    title: str = "Patients like this one"
    description: str = ""
    summary: str
    time_axis: str = ""
    curve: dict[str, list[float | None]] = {}  # months, survival, low, high
    at_risk: dict[float, int] = {}  # by months


class Card(BaseModel):
    facts: dict[str, str]
    laboratory: dict[str, str]
    disagreements: list[str]
    markers: list[MarkerPlace]
    prognosis: Prognosis
    peers: Peers
    quality: list[str]
    slide_ids: list[str]  # the scored ones first
    outcome: str  # hidden unless asked for

    def changes_since(self, earlier: "Card") -> list[str]:
        """What a board would now be told differently. The known outcome is left out, as it may be hidden."""
        then, now = earlier._findings(), self._findings()
        return [
            f"{label} was {then.get(label, 'not shown')}"
            for label in dict.fromkeys([*now, *then])
            if then.get(label) != now.get(label)
        ]

    def _findings(self) -> dict[str, str]:
        return {
            **self.facts,
            **self.laboratory,
            **{marker.label: marker.finding for marker in self.markers},
            "Predicted five-year survival": self.prognosis.finding,
            "Survival of similar patients": self.peers.summary,
            "The number of slides": str(len(self.slide_ids)),
            "Slide quality": " ".join(self.quality) or "not flagged",
        }
