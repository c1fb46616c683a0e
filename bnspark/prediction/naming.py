"""Names for the columns that hold one state's probability."""

import re
import unicodedata

_WORDS = {"<=": "le", "≤": "le", ">=": "ge", "≥": "ge", "<": "lt", ">": "gt", "+": "plus", "-": "minus"}
# The signs that tell states apart. A hyphen between two words or numbers is none.
_SIGN = re.compile(r"[<>]=?|[≤≥+]|(?<!\w)-|-(?![\w\s])")


def name_probability_column(target: str, state: str) -> str:
    """The state is spelled in letters, digits and underscores, which no SQL dialect or Parquet reader objects to."""
    spelled = _SIGN.sub(lambda sign: f" {_WORDS[sign[0]]} ", unicodedata.normalize("NFC", state))
    if not re.search(r"\w", spelled):
        spelled = " ".join(unicodedata.name(sign, "").lower() for sign in state)
    return "_".join([target, "probability", *re.findall(r"\w+", spelled)])
