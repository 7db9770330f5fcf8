"""Which patient a slide belongs to. When in doubt, nobody."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import dropwhile
from pathlib import PurePosixPath

_Words = tuple[str, ...]
_BEFORE_AN_ID = ("patient", "pat", "pt", "case", "id", "subject")
_BEFORE_A_COUNT = ("batch", "block", "box", "level", "rack", "section", "tray")


class Unmatched(Exception):
    """The message says why this slide has no patient."""


def slide_stem(name: str) -> str:
    return re.sub(r"\.ome$", "", PurePosixPath(name).stem, flags=re.IGNORECASE)


def without_suffix(name: str) -> str:
    return str(PurePosixPath(name).with_name(slide_stem(name)))


def spellings(name: str) -> tuple[str, ...]:
    """The ways a table may write this slide, most exact first."""
    return name.casefold(), PurePosixPath(name).name.casefold(), slide_stem(name).casefold()


def _words(text: str) -> _Words:
    return tuple(re.findall(r"[^\W_]+", text.casefold()))


class PatientFinder:
    """Finds ids in file names as whole words, so that patient 12 never gets a slide of patient 123."""

    def __init__(self, patient_ids: Iterable[str]) -> None:
        self._by_words: dict[_Words, set[str]] = defaultdict(set)
        for patient_id in patient_ids:
            self._by_words[_words(patient_id)].add(patient_id)
        self._by_words.pop((), None)
        self._prefixes = {words[:length] for words in self._by_words for length in range(1, len(words))}
        self._fewest_digits = min((len(words[0]) for words in self._by_words if _is_number(words)), default=0)

    def by_id(self, typed: str) -> str:
        found = self._by_words.get(_words(typed), set())
        if not found:
            raise Unmatched(f"Patient {typed} is not in the cohort's tables.")
        return typed if typed in found else _only(found)

    def by_file_name(self, name: str) -> str:
        """The id may be a folder's name, or open the file's name, alone or after words without digits."""
        words = _words(slide_stem(name))
        found = self._in_words(words)
        for folder in map(_words, PurePosixPath(name).parts[:-1]):
            # In 3/999.svs the folder may number a batch, and 999 be a patient who is not in the tables.
            if folder in self._by_words and not found:
                self._refuse_rival(folder, tuple(dropwhile(str.isalpha, words))[:1])
            found |= self._by_words.get(folder, set())
        if not found:
            raise Unmatched("Its name holds no patient id of the cohort. Rename it, or give it a patient_id.")
        return _only(found)

    def _in_words(self, words: _Words) -> set[str]:
        for start, word in enumerate(words):
            for end in range(len(words), start, -1):
                candidate = words[start:end]
                # Beside patient 12-1, the file 12-3 is no second slide of patient 12.
                if candidate in self._by_words and (end == len(words) or candidate not in self._prefixes):
                    if start and _is_number(candidate) and words[start - 1] in _BEFORE_A_COUNT:
                        return set()
                    # "Slide 1 - 123" and the accession number "S-19-4432" are not patients 1 and 19.
                    if start and words[start - 1] not in _BEFORE_AN_ID:
                        self._refuse_rival(candidate, words[end:])
                    return set(self._by_words[candidate])
            if not word.isalpha():
                break
        return set()

    def _refuse_rival(self, candidate: _Words, others: _Words) -> None:
        """A bare number is in doubt beside another that is long enough to be an id."""
        rivals = [word for word in others if word.isdigit() and len(word) >= self._fewest_digits]
        if _is_number(candidate) and rivals:
            raise Unmatched(
                f"Its patient could be {candidate[0]} or {rivals[0]}. Say where the id stands with patient_pattern."
            )


def _is_number(words: _Words) -> bool:
    return len(words) == 1 and words[0].isdigit()


def _only(patient_ids: set[str]) -> str:
    if len(patient_ids) > 1:
        raise Unmatched(f"It could belong to patient {' or '.join(sorted(patient_ids))}. Give it a patient_id.")
    return next(iter(patient_ids))
