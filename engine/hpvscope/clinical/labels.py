"""Plain words for a header that nobody has labeled."""

import re

from hpvscope.clinical.codes import code_table


def plain_label(header: str) -> str:
    """`days_to_first_treatment` gives "Days to first treatment", and `RT Start` "Radiotherapy start"."""
    table = code_table("labels")
    spaced = re.sub(r"_+|(?<=[a-z]{3})(?=[A-Z][a-z])|(?<=[^\W\d])\.(?=[^\W\d]{2})", " ", header)
    shouting = header.isupper() and (len(header) > 5 or "_" in header)
    words = []
    for word in spaced.split():
        lower = word.lower()
        if lower in table["words"]:
            words.append(table["words"][lower])
        elif re.fullmatch(table["capitals"], lower):
            words.append(word.upper())
        else:
            words.append(lower if shouting or (words and len(word) > 2 and word.istitle()) else word)
    label = " ".join(words) or header
    return label if re.match(r"[a-z]\d|[a-z][A-Z]", label) else label[0].upper() + label[1:]
