"""Other people's networks and cases, which live outside the repository."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("BNSPARK_DATA", ROOT.parent / "shared" / "data"))
NETWORKS = [
    *(
        f"{name}.bif"
        for name in [
            "alarm",
            "andes",
            "asia",
            "cancer",
            "child",
            "earthquake",
            "hepar2",
            "insurance",
            "sachs",
            "survey",
        ]
    ),
    *(f"{name}.bif.gz" for name in ("barley", "link", "munin", "munin1", "pigs")),
]


def public(name):
    """The path of a public data file."""
    if not (DATA / name).exists():
        lacking(f"the public data file {name} is absent; set BNSPARK_DATA to the folder that holds it")
    return DATA / name


def lacking(reason):
    """Skip the test, except in CI, where it fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
