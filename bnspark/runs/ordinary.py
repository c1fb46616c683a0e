"""Make variables of the columns of an ordinary table: bin numbers, group rare codes, and leave out what is neither."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from bnspark.cases.bins import comma_advice
from bnspark.cases.column_kinds import Kind, find_kind, holds_measurements
from bnspark.cases.declared import find_declared
from bnspark.cases.grouping import MOST_RANKED, Ranked, rank_values
from bnspark.cases.preparation import make_encoding, with_bins, with_top_states
from bnspark.cases.profiles import Profile, profile_columns
from bnspark.cases.specification import ReadSpec, Specification
from bnspark.cases.values import DEFAULT_MARKERS, OTHER
from bnspark.engine import Engine
from bnspark.errors import InputError
from bnspark.records import Preparation
from bnspark.wording import counted, flag, listing, quoted

_FEWEST_BINS = 3
_MOST_BINS = 8
_MOST_KEPT = 100  # values of a column with many codes
_RARE_SHARE = 0.005
_ALWAYS_RARE = 5  # Fewer cases than this are rare, whatever their share.
_NEVER_RARE = 50
_LEAST_COVERED = 0.2  # The share of the cases that must have a value which is not rare.


@dataclass(frozen=True)
class Wishes:
    named: Collection[str]  # the variables that the user has named, which are never left out
    as_is: Collection[str]  # those whose values are all to be states


def prepare_columns(
    engine: Engine, spec: Specification, reading: ReadSpec, wishes: Wishes
) -> tuple[Specification, list[Preparation]]:
    """For a graph without arcs. It decides only for the variables of which the user has not said how to read them."""
    profiles, declared = _profile_undecided(engine, spec, reading, wishes)
    kinds = {name: _choose_kind(name, profile, declared.get(name, 0), wishes) for name, profile in profiles.items()}
    if with_commas := [name for name in kinds if kinds[name] == Kind.COMMA_NUMBERS]:
        name = with_commas[0]
        advice = comma_advice(profiles[name].words.counts)
        raise InputError(f"column {quoted(name)} seems to hold numbers. {advice} Or pass {flag('exclude', name)}.")
    usable = (Kind.CODES, Kind.MANY_CODES, Kind.MEASUREMENTS)
    left_out = {name: kind.value for name, kind in kinds.items() if kind not in usable}
    spec, grouped, too_rare = _group(engine, spec, reading, [name for name in kinds if kinds[name] == Kind.MANY_CODES])
    left_out |= {name: "all its values are rare" for name in too_rare if name not in wishes.named}
    measured = {name: profiles[name] for name in kinds if kinds[name] == Kind.MEASUREMENTS}
    spec, binned = _bin(engine, spec, reading, measured)
    dropped = [Preparation(column=name, action="left out", detail=why) for name, why in sorted(left_out.items())]
    return _leave_out(spec, left_out), [*binned, *grouped, *dropped]


def choose_bin_count(cases: float) -> int:
    """More cases can fill the larger tables that more bins make. The rule follows held-out log-loss on real tables."""
    return min(max(round(cases**0.25 / 2), _FEWEST_BINS), _MOST_BINS)


def _profile_undecided(
    engine: Engine, spec: Specification, reading: ReadSpec, wishes: Wishes
) -> tuple[dict[str, Profile], dict[str, int]]:
    """By variable: the profile of its column, and how many categories the table declares for it."""
    encoding = make_encoding(engine.headers, spec, reading)
    undecided = set(spec.undecided) - set(wishes.as_is)
    names = {place: name for place, name in enumerate(spec.network.names) if name in undecided}
    profiles = profile_columns(engine, encoding, list(names))
    declared = {name: len(find_declared(engine.headers, encoding, place).levels) for place, name in names.items()}
    return {names[place]: profile for place, profile in profiles.items()}, declared


def _choose_kind(name: str, profile: Profile, levels: int, wishes: Wishes) -> Kind:
    kind = find_kind(name, profile)
    if levels and kind in (Kind.MEASUREMENTS, Kind.MANY_CODES, Kind.COMMA_NUMBERS):
        return Kind.CODES if levels <= _MOST_KEPT else Kind.MANY_CODES
    if name in wishes.named and kind in (Kind.IDENTIFIER, Kind.FREE_TEXT, Kind.DATES, Kind.EMPTY):
        return Kind.MEASUREMENTS if holds_measurements(profile) and not levels else Kind.CODES
    is_too_many = profile.numbers.distinct + profile.words.distinct > MOST_RANKED / 2
    return Kind.IDENTIFIER if kind == Kind.MANY_CODES and is_too_many and name not in wishes.named else kind


def _group(
    engine: Engine, spec: Specification, reading: ReadSpec, names: Sequence[str]
) -> tuple[Specification, list[Preparation], list[str]]:
    """The specification, what was done, and the variables that have too few common values to be grouped."""
    encoding = make_encoding(engine.headers, spec, reading)
    ranks = rank_values(engine, encoding, [spec.network.index[name] for name in names])
    top = {}
    done = []
    too_rare = []
    for name, ranked in zip(names, ranks.values(), strict=True):
        common = _find_common(ranked)
        rare = len(ranked) - len(common)
        if sum(own.cases for own in common) < _LEAST_COVERED * sum(own.cases for own in ranked):
            too_rare.append(name)
        elif rare > 1:
            top[name] = len(common)
            detail = f"{counted(rare, 'rare value')} of {len(ranked):,} as {quoted(OTHER)}"
            done.append(Preparation(column=name, action="grouped", detail=detail))
    spec = spec.with_settings(top=spec.settings.top | top)
    grouped = {spec.network.index[name]: ranks[spec.network.index[name]] for name in top}
    return with_top_states(engine.headers, spec, encoding, grouped), done, too_rare


def _find_common(ranked: Sequence[Ranked]) -> list[Ranked]:
    cases = sum(own.cases for own in ranked)
    fewest = min(max(_RARE_SHARE * cases, _ALWAYS_RARE), _NEVER_RARE)
    return [own for own in ranked[:_MOST_KEPT] if own.cases >= fewest * (1 - 1e-9)]


def _bin(
    engine: Engine, spec: Specification, reading: ReadSpec, profiles: dict[str, Profile]
) -> tuple[Specification, list[Preparation]]:
    """A few stray words among the numbers become missing-value markers."""
    settings = spec.settings
    strays = {name: list(profile.words.counts) for name, profile in profiles.items() if profile.words.counts}
    usual = DEFAULT_MARKERS if settings.missing is None else settings.missing
    markers = {name: [*settings.missing_by_variable.get(name, usual), *words] for name, words in strays.items()}
    spec = spec.with_settings(missing_by_variable=settings.missing_by_variable | markers)
    counts = {name: spec.common_bins or choose_bin_count(own.numbers.cases) for name, own in profiles.items()}
    spec = with_bins(engine, replace(spec, bin_counts={**spec.bin_counts, **counts}, common_bins=None), reading)
    done = []
    for name in profiles:
        detail = f"into {counted(len(spec.network[name].states), 'bin')}"
        if name in strays:
            detail += f", with {listing(map(quoted, strays[name]), 10)} as missing"
        done.append(Preparation(column=name, action="binned", detail=detail))
    return spec, done


def _leave_out(spec: Specification, reasons: dict[str, str]) -> Specification:
    kept = tuple(variable for variable in spec.network if variable.name not in reasons)
    if not kept:
        raise explain_no_variables(reasons)
    inferred = [name for name in spec.settings.inferred if name not in reasons]
    return spec.with_network(replace(spec.network, variables=kept)).with_settings(inferred=inferred)


def explain_no_variables(reasons: dict[str, str]) -> InputError:
    columns = listing(f"{quoted(name)} ({why})" for name, why in reasons.items())
    return InputError(f"no column is left to be a variable: {columns}. Name those to use with --columns.")
