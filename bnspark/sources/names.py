"""When two texts name the same thing. Columns are matched to variables, and values to states, by the same rule."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Sequence
from decimal import Decimal

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,4})?"
INFINITY = r"[+-]?(?i:inf|infinity)"
TRUTH = {"true": "true", "yes": "true", "false": "false", "no": "false"}
UNNAMED = "Unnamed: "  # With its place, this names a column of a text file that has no name, as in pandas.


def folded(text: str) -> str:
    """The text, but for letter case, outer spaces and Unicode normal form."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text.strip()).casefold())


def meaning(text: str) -> Hashable:
    """A key that texts share when they are the same number, the same truth value or the same once folded."""
    plain = folded(text)
    return Decimal(plain) if re.fullmatch(NUMBER, plain) else TRUTH.get(plain, plain)


class Names:
    """Finds a text among names: the same text, or else those of the same meaning."""

    def __init__(self, names: Sequence[str]) -> None:
        self._exact: dict[str, list[int]] = defaultdict(list)
        self._loose: dict[Hashable, list[int]] = defaultdict(list)
        for place, name in enumerate(names):
            self._exact[name].append(place)
            self._loose[meaning(name)].append(place)

    def __len__(self) -> int:
        return len(self._exact)

    def __contains__(self, text: str) -> bool:
        """Whether it is a name, letter for letter."""
        return text in self._exact

    def fitting(self, text: str) -> list[int]:
        return self._exact.get(text) or self._loose.get(meaning(text), [])
