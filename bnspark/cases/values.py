"""Match one variable's values to its states, and find states among its values."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa

from bnspark.arrays import MISSING, Floats
from bnspark.cases.bins import bins_of, numbers_in
from bnspark.errors import InputError
from bnspark.metadata import Settings
from bnspark.network import Variable
from bnspark.sources.names import INFINITY, NUMBER, TRUTH, Names, folded, meaning
from bnspark.wording import flag, listing, quoted

_COMMON_MARKERS = ("?", "*", "NA", "N/A")
DEFAULT_MARKERS = (*_COMMON_MARKERS, "#N/A", "<NA>", "\\N", "null", "NULL")
UNKNOWN = -2
OTHER = "other"  # The state of the values that --top does not keep.

ALWAYS_MISSING = ("", "NaN", "nan")
_WORDS_FOR_NOTHING = {"none", "nil", "null", "na", "n/a", "nan", ".", "-", "--"}  # Folded.
_SET = re.compile(r"~?\{.*\}")
_FINDING = re.compile(rf"[~{{].*|\[.*\]|[<>]=?\s*{NUMBER}|{NUMBER}\+-{NUMBER}|\({NUMBER}(\s+{NUMBER})+\)|#[0-9]+")
_LOWER_BOUND = re.compile(rf"(?P<sign>[<>≤≥]=?|[\[(])?\s*(?P<bound>{NUMBER}|-inf)", re.IGNORECASE)


class Vocabulary:
    """How one variable's values are read. `markers=None` means the default ones.

    With `has_findings`, values are in the notation of Hugin and Netica: "#0" is the first state.
    With `is_inferred`, the states came from the data, and with `may_grow` the cases at hand may add to them.
    With `is_grouped`, a value that fits no other state is `other`. `null_state` is the one that a missing value is in
    a case; `code` still calls such a value missing, as it is in a query.
    """

    def __init__(
        self,
        variable: Variable,
        markers: Sequence[str] | None,
        renamed: Mapping[str, str],
        has_findings: bool,
        is_inferred: bool = False,
        may_grow: bool = False,
        is_grouped: bool = False,
        null_state: str | None = None,
    ) -> None:
        self.variable = variable.name
        self.states = variable.states
        self.bounds = variable.bounds
        self.is_inferred = is_inferred and not self.bounds
        self.may_grow = may_grow and not self.bounds and not is_grouped
        self.is_grouped = is_grouped
        self.null_state = null_state
        self._rest = self.states.index(OTHER) if is_grouped and OTHER in self.states else UNKNOWN
        self._states = Names(self.states)
        self._has_findings = has_findings
        self._renamed = Names(list(renamed))
        self._new_names = list(renamed.values())
        self.renamed_values = list(renamed)
        self.default_markers = DEFAULT_MARKERS if markers is None else ()
        given = DEFAULT_MARKERS if markers is None else markers
        self._given_markers = given
        self._markers = {_marker_key(marker) for marker in (*ALWAYS_MISSING, *given)}
        self.marker_words = {marker.strip() for marker in (*ALWAYS_MISSING, *given)}
        coded = (*given, *renamed, *filter(_is_infinite, self.states))
        self._coded_numbers = [float(text) for text in coded if _is_number(text) or _is_infinite(text)]
        common = _COMMON_MARKERS if markers is None else markers
        self.usual = () if self.bounds else (*self.states, *renamed, "", *common)  # What a column most likely holds.
        self._check_states()

    @classmethod
    def of(
        cls, variable: Variable, settings: Settings, has_findings: bool = False, may_grow: bool = False
    ) -> "Vocabulary":
        """The vocabulary of a variable under a model's settings."""
        return cls(
            variable,
            settings.missing_by_variable.get(variable.name, settings.missing),
            settings.map.get(variable.name, {}),
            has_findings,
            is_inferred=variable.name in settings.inferred,
            may_grow=may_grow,
            is_grouped=variable.name in settings.top,
            null_state=settings.null_states.get(variable.name),
        )

    def code(self, value: str) -> int:
        """The place of the state that a value fits, or MISSING, or UNKNOWN."""
        renamed = self._rename(value)
        fits = self._states.fitting(value if renamed is None else renamed)
        if len(fits) > 1:
            raise InputError(
                f"the value {quoted(value)} of {quoted(self.variable)} fits more than one state: "
                f"{listing(quoted(self.states[place]) for place in fits)}. Say which with --map."
            )
        if fits:
            return fits[0]
        if _marker_key(value) in self._markers:
            return MISSING
        if self._has_findings and re.fullmatch("#[0-9]{1,5}", value) and int(value[1:]) < len(self.states):
            return int(value[1:])
        self._refuse_uncertain(value)
        return self._rest

    def name_state(self, value: str) -> str | None:
        """The state that a value would add, or None if it is missing."""
        renamed = self._rename(value)
        if renamed is None and _marker_key(value) in self._markers:
            return None
        return unicodedata.normalize("NFC", (value if renamed is None else renamed).strip())

    @property
    def grain(self) -> Hashable:
        """Which values it cannot tell apart: those in one bin, and those renamed alike."""
        groups = defaultdict(set)
        for value, state in zip(self.renamed_values, self._new_names, strict=True):
            groups[state].add(value)
        renamed = frozenset(frozenset(values) for values in groups.values() if len(values) > 1)
        kept = None if self._rest == UNKNOWN else frozenset(self.states)
        return self.bounds, renamed, kept, self.null_state is not None

    @property
    def markers(self) -> list[str]:
        """The texts that stand for a missing value."""
        return [text for text in ("", *self._given_markers) if self.code(text) == MISSING]

    def numbers(self, column: pa.Array) -> Floats:
        """The numbers that are to be binned: NaN for text, and for a number that is a marker or is renamed."""
        numbers = numbers_in(column)
        return np.where(np.isin(numbers, self._coded_numbers), np.nan, numbers) if self._coded_numbers else numbers

    def states_among(self, values: Iterable[str]) -> tuple[str, ...]:
        """Its states, and those that distinct values add: in natural order, unless it has an order of its own."""
        spellings: dict[Hashable, set[str]] = defaultdict(set)
        markers = set()
        for value in values:
            renamed = self._rename(value)
            state = value if renamed is None else renamed
            if self.states and self.code(value) >= 0:
                continue
            if renamed is None and _marker_key(value) in self._markers:
                markers.add(value.strip())
            else:
                self._refuse_uncertain(state)
                likeness = meaning(unicodedata.normalize("NFKC", state))  # Wide letters and no-break spaces look alike.
                spellings[likeness].add(unicodedata.normalize("NFC", state.strip()))
        for marker in markers:  # It would fit a state that is spelled nearly like it.
            spellings.get(meaning(marker), set()).add(marker)
        if alike := sorted(sorted(texts) for texts in spellings.values() if len(texts) > 1):
            raise InputError(
                f"{quoted(self.variable)} has values that differ only in spelling: {listing(map(quoted, alike[0]))}. "
                "Correct the data, or say what they are with --map or --missing."
            )
        new = [texts.pop() for texts in spellings.values()]
        states = [*self.states, *sorted(new, key=_natural_key)]
        listed = [state for state in self.states if state != self.null_state]
        if new and listed == sorted(listed, key=_natural_key):
            states.sort(key=_natural_key)
        self.refuse_doubtful_markers(markers, states)
        self._refuse_doubtful_states(new, states)
        if self.null_state is None:
            return tuple(states)
        null_state = next((state for state in states if meaning(state) == meaning(self.null_state)), self.null_state)
        return (*(state for state in states if state != null_state), null_state) if new or not states else self.states

    def refuse_doubtful_markers(self, seen: Collection[str], states: Sequence[str]) -> None:
        """A default marker that has the form of the states found beside it may be one of them."""
        for marker in sorted(set(seen) & set(self.default_markers)):
            is_the_tools_own = self._has_findings and marker == "*"
            if not is_the_tools_own and (alike := _find_states_like(marker, states)):
                raise self._explain_doubt(marker, f"a state like {listing(alike, 3)}")

    def _refuse_doubtful_states(self, new: Sequence[str], states: Sequence[str]) -> None:
        """Refuse a word such as "none" as a new state where all the other states are numbers."""
        words = [state for state in states if folded(state) in _WORDS_FOR_NOTHING]
        others = [state for state in states if state not in words]
        doubtful = [word for word in words if word in new and word not in (*self._new_names, self.null_state)]
        if self.default_markers and doubtful and others and all(map(_is_number, others)):
            raise self._explain_doubt(doubtful[0], f"a state beside {listing(others, 3)}")

    def _explain_doubt(self, value: str, as_state: str) -> InputError:
        missing, state = (flag("missing", f"{self.variable}={marker}") for marker in (value, ""))
        return InputError(
            f"{quoted(value)} in {quoted(self.variable)} may be {as_state}, or a missing value. "
            f"Pass {missing} if it is missing, or {state} if it is a state. "
            f"{flag('missing', value)} makes it the marker of all variables."
        )

    def _check_states(self) -> None:
        name = quoted(self.variable)
        if self.states and not self.may_grow and self._rest == UNKNOWN:
            for state in self._new_names:
                if not self._states.fitting(state):
                    raise InputError(f"--map names the state {quoted(state)}, but {name} has {listing(self.states)}.")
        if self.bounds:
            numbers = numbers_in(pa.array(self.states))
            is_in_another_bin = bins_of(numbers, self.bounds) != np.arange(len(numbers))
            if (np.isfinite(numbers) & is_in_another_bin).any():
                raise InputError(f"the bins of {name} are named by numbers that lie outside them. Rename its states.")

    def _refuse_uncertain(self, value: str) -> None:
        if (_FINDING if self._has_findings else _SET).fullmatch(value.strip()):
            raise InputError(
                f"{quoted(self.variable)} has the finding {quoted(value)}, which is not the name of a single state. "
                "Sets, ranges and likelihoods cannot be learned from. Replace it, or name its state with --map."
            )

    def _rename(self, value: str) -> str | None:
        names = {self._new_names[place] for place in self._renamed.fitting(value)} if self._new_names else set()
        if len(names) > 1:
            raise InputError(f"--map gives the value {quoted(value)} of {quoted(self.variable)} more than one state.")
        return names.pop() if names else None


def _marker_key(text: str) -> Hashable:
    """Markers match as numbers, or letter for letter: "na" and "Na" are not "NA"."""
    key = meaning(text)
    return key if isinstance(key, Decimal) else text.strip()


def _is_number(text: str) -> bool:
    return re.fullmatch(NUMBER, text.strip()) is not None


def _is_infinite(text: str) -> bool:
    return re.fullmatch(INFINITY, text.strip()) is not None


def _find_states_like(marker: str, states: Sequence[str]) -> list[str]:
    """The states that have the form of a marker.

    These are codes in capitals for NA, other signs for *, words for null, and repetitions of any marker that is a sign.
    """
    words = [state for state in states if not _is_number(state) and folded(state) not in TRUTH]
    if marker.lower() == "null":
        return [word for word in words if word[:1].isalpha()]
    if repeated := [word for word in words if set(word) == {marker}]:
        return repeated
    alike = []
    if marker == "NA" and any(len(word) > 1 for word in words):  # Grades from A to F are no such codes.
        alike = [word for word in words if word.isupper() and word[0].isalpha()]
    if marker == "*":
        alike = [word for word in words if not any(letter.isalnum() for letter in word)]
    return alike if 2 * len(alike) >= len(states) else []


def _natural_key(state: str) -> tuple[object, ...]:
    """Numbers and intervals come first, by lower bound; then text, with runs of digits compared as numbers."""
    runs = re.split("([0-9]+)", folded(state))
    words = [Decimal(run) if place % 2 else run for place, run in enumerate(runs)]
    if not (match := _LOWER_BOUND.match(state)):
        return 1, words, state
    sign = match["sign"] or ""
    bound = Decimal(match["bound"])
    lower = Decimal("-inf") if sign[:1] in ("<", "≤") else bound
    return 0, lower, bound, sign in (">", "("), words, state
