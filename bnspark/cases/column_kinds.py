"""Tell from its profile what a column is: codes, measurements, or something that is no variable."""

import re
from collections.abc import Callable
from enum import Enum

import numpy as np

from bnspark.cases.bins import comma_advice
from bnspark.cases.find_states import MOST_STRAYS
from bnspark.cases.profiles import Profile, Sample

_MOST_CODES = 20  # Up to so many distinct values are plainly codes.
_MOST_FRACTIONS = 10  # Likewise, of numbers that are not all whole.
_FEWEST_REPEATS = 5  # Where chance would repeat so many numbers, and none is repeated, they were given out.
_LONG_NUMBER = 1e8

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAYS = (
    r"\d{4}([-/.])\d\d?\1\d\d?",
    r"\d\d?([-/.])\d\d?\2\d{4}",
    r"\d\d?/\d\d?/\d\d",
    rf"\d\d?[- ]?{_MONTH}[- ,]*\d\d(?:\d\d)?",
    rf"{_MONTH} \d\d?,? \d{{4}}",
)
_DATE = re.compile(rf"(?:{'|'.join(_DAYS)})(?:[T ,]+\d\d?:\d\d.*)?|\d\d?:\d\d:\d\d(?:\.\d+)?", re.IGNORECASE)
_NAME_OF_CODES = re.compile(r"(?i:(?:^|[\W_])(?:id|key|code|zip|zipcode|postcode))$|[a-z](?:Id|ID|Key|Code)$")


class Kind(Enum):
    """The values describe a column that is left out."""

    CODES = "a few codes"
    MANY_CODES = "many codes"
    MEASUREMENTS = "measurements"
    COMMA_NUMBERS = "numbers with a comma"
    IDENTIFIER = "like an identifier"
    FREE_TEXT = "like free text"
    DATES = "dates or times"
    EMPTY = "no values"


def find_kind(name: str, profile: Profile) -> Kind:
    numbers, words = profile.numbers, profile.words
    cases = numbers.cases + words.cases
    distinct = numbers.distinct + words.distinct
    if not cases:
        return Kind.EMPTY
    if words.cases > numbers.cases and _holds_mostly(words, _DATE.fullmatch):
        return Kind.DATES
    is_named_as_codes = bool(_NAME_OF_CODES.search(name)) and not profile.has_fractions
    if holds_measurements(profile) and not is_named_as_codes:
        return Kind.IDENTIFIER if _were_given_out(profile) else Kind.MEASUREMENTS
    if distinct <= _MOST_CODES:
        return Kind.CODES
    if words.distinct > MOST_STRAYS and _holds_mostly(words, lambda word: comma_advice([word])):
        return Kind.COMMA_NUMBERS
    if distinct <= cases / 2:
        return Kind.MANY_CODES
    has_spaces = words.cases > numbers.cases and _holds_mostly(words, lambda word: " " in word)
    return Kind.FREE_TEXT if has_spaces else Kind.IDENTIFIER


def holds_measurements(profile: Profile) -> bool:
    """Whether it holds numbers that are not plainly codes, and at most a few stray words."""
    numbers, words = profile.numbers, profile.words
    most = _MOST_FRACTIONS if profile.has_fractions else _MOST_CODES
    has_few_words = words.distinct <= MOST_STRAYS and words.cases < numbers.cases
    return numbers.distinct > most and has_few_words and not profile.has_leading_zeros


def _holds_mostly(sample: Sample, test: Callable[[str], object]) -> bool:
    return 2 * sum(1 for word in sample.counts if test(word)) > len(sample.counts)


def _were_given_out(profile: Profile) -> bool:
    """Whole numbers that repeat far less than measurements so close together would, or long ones that never do."""
    if profile.has_fractions:
        return False
    sample = profile.numbers
    numbers = np.array(list(sample.counts))
    repeated = sum(cases > 1 for cases in sample.counts.values())
    lower, upper = np.quantile(numbers, [0.25, 0.75])
    # Half of the cases lie between the quartiles, and each has this chance to share its number with another.
    chance = -np.expm1(-sample.cases / (2 * max(upper - lower, 1)))
    expected = chance * len(numbers) / 2
    if expected >= _FEWEST_REPEATS:
        return bool(repeated < expected / 10)
    return not repeated and numbers.min() >= _LONG_NUMBER and numbers.max() < 10 * numbers.min()
