"""Whatever happens to a table between updates, each case counts once or the update is refused.

To add a kind of change, add a rule that makes it through `put` or on the disk, keeps `files` true, and sets
`may_refuse` unless `update` must get over it unaided.
"""

import itertools
import os
import shutil
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import bnspark
from tests.support.cases import network

STATES = 100
NET = network({"name": "X", "states": [f"{state:03}" for state in range(STATES)]})
PADDING = "-" * 70_000  # So that files can differ only far from their ends.
PICKS = st.integers(0, 99)


class Table(RuleBasedStateMachine):
    """Each case has a state of its own, so the counts show which were taken in, and how often."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.root = self.folder / "table"
        self.numbers, self.unused = itertools.count(1), itertools.count()
        self.files = {}  # name: its cases
        self.taken = set()  # the cases that the model must hold
        self.is_padded = False
        self.may_refuse = False
        self.touched = set()  # the files whose time or inode is not the one that the model knows
        self.renamed = set()

    def teardown(self):
        shutil.rmtree(self.folder)

    def put(self, name, cases):
        lines = [f"{case:03},-\n" for case in cases]
        if self.is_padded:
            lines[-1] = f"{cases[-1]:03},{PADDING}\n"
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text("X,note\n" + "".join(lines))
        self.files[name] = cases

    def new_name(self, folder=""):
        return f"{folder}part-{next(self.numbers)}.csv"

    def pick(self, number):
        return sorted(self.files)[number % len(self.files)]

    def is_known(self, name):
        return not self.taken.isdisjoint(self.files[name])

    @initialize(files=st.integers(2, 4), is_padded=st.booleans())
    def fit(self, files, is_padded):
        self.is_padded = is_padded
        for _ in range(files):
            self.gain("")
        self.model = bnspark.fit(NET, self.root, engine="local").model
        self.note_update()

    @rule(folder=st.sampled_from(["", "late/"]))
    def gain(self, folder):
        self.put(self.new_name(folder), [next(self.unused), next(self.unused)])

    @rule(number=PICKS)
    def touch(self, number):
        os.utime(self.root / self.pick(number), (next(self.numbers),) * 2)
        self.touched.add(self.pick(number))

    @rule(number=PICKS, folder=st.sampled_from(["", "done/"]))
    def rename(self, number, folder):
        old, new = self.pick(number), self.new_name(folder)
        os.renames(self.root / old, self.root / new)
        self.files[new] = self.files.pop(old)
        self.renamed.add(new)
        if old in self.touched:
            self.touched.add(new)

    @precondition(lambda self: len(self.files) > 2)
    @rule(number=PICKS)
    def lose(self, number):
        name = self.pick(number)
        self.may_refuse |= self.is_known(name)
        (self.root / name).unlink()
        del self.files[name]

    @rule(number=PICKS, keeps_time=st.booleans())
    def rewrite(self, number, keeps_time):
        """The first case gives way to another, at the same size."""
        name = self.pick(number)
        self.may_refuse |= self.is_known(name)
        before = (self.root / name).stat()
        self.put(name, [next(self.unused), *self.files[name][1:]])
        if keeps_time:
            os.utime(self.root / name, ns=(before.st_atime_ns, before.st_mtime_ns))

    @rule(number=PICKS)
    def append(self, number):
        name = self.pick(number)
        self.may_refuse |= self.is_known(name)
        self.put(name, [*self.files[name], next(self.unused)])

    @precondition(lambda self: self.unchanged())
    @rule(number=PICKS)
    def copy(self, number):
        """Updates at once: a copy that is edited beside its original looks just like new cases."""
        names = self.unchanged()
        self.put(self.new_name(), self.files[names[number % len(names)]])
        self.may_refuse = True
        self.update(with_batch_id=False)

    @precondition(lambda self: len(self.files) > 2)
    @rule(number=PICKS, reuses_a_name=st.booleans())
    def compact(self, number, reuses_a_name):
        names = [self.pick(number), self.pick(number + 1)]
        self.may_refuse |= any(map(self.is_known, names))
        cases = [case for name in names for case in self.files.pop(name)]
        for name in names:
            (self.root / name).unlink()
        self.put(names[0] if reuses_a_name else self.new_name(), cases)

    @rule(by_copy=st.booleans())
    def move(self, by_copy):
        old, self.root = self.root, self.folder / f"table-{next(self.numbers)}"
        if by_copy:
            shutil.copytree(old, self.root, copy_function=shutil.copyfile)
            shutil.rmtree(old)
            self.touched |= self.files.keys()
        else:
            old.rename(self.root)

    @rule(with_batch_id=st.booleans())
    def update(self, with_batch_id):
        is_unproved = bool(self.touched & self.renamed)
        # A new --batch-id vouches for files under new paths, and for a folder in which nothing is as it was.
        is_truthful = not is_unproved and len(self.unchanged()) > 1
        has_news = any(not self.taken.issuperset(cases) for cases in self.files.values())
        batch = {"batch_id": next(self.numbers)} if with_batch_id and is_truthful and has_news else {}
        try:
            self.model = bnspark.update(self.model, self.root, engine="local", **batch).model
        except bnspark.InputError:
            assert self.may_refuse or is_unproved
            self.start_again()
        else:
            if has_news:
                self.note_update()

    @rule(with_batch_id=st.booleans())
    def gain_and_update(self, with_batch_id):
        """What most days are."""
        self.gain("")
        self.update(with_batch_id)

    def start_again(self):
        """As a refusal advises, once any case that is there twice has been removed."""
        seen = set()
        for name, cases in sorted(self.files.items()):
            (self.root / name).unlink()
            del self.files[name]
            if fresh := sorted(set(cases) - seen):
                self.put(name, fresh)
            seen.update(cases)
        self.model, self.taken = bnspark.fit(NET, self.root, engine="local").model, set()
        self.note_update()

    def note_update(self):
        self.taken.update(*self.files.values())
        self.known = list(self.files.values())
        self.may_refuse = False
        self.touched, self.renamed = set(), set()

    def unchanged(self):
        return sorted(name for name, cases in self.files.items() if cases in self.known)

    @invariant()
    def each_case_counts_once(self):
        assert self.model["X"].counts.tolist() == [[float(state in self.taken) for state in range(STATES)]]


TestTable = Table.TestCase
TestTable.settings = settings(
    max_examples=60,
    stateful_step_count=14,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
