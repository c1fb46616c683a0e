import os
import platform
import sys
from importlib import import_module
from importlib.metadata import version

SECTIONS = [
    "converge",
    "accuracy",
    "complete",
    "dense",
    "iteration",
    "latent",
    "passes",
    "predictions",
    "queries",
    "scale",
    "small",
    "structure",
    "text",
    "trust",
    "unattended",
    "width",
]

libraries = ("pyspark", "pyarrow", "numba", "pyagrum", "duckdb", "stepmix")
print(
    f"{os.cpu_count()} cores, Python {platform.python_version()}, " + ", ".join(f"{n} {version(n)}" for n in libraries)
)
for name in sys.argv[1:] or SECTIONS:
    section = import_module(f"benchmarks.{name}")
    print(f"\n{name}: {section.__doc__}", flush=True)
    section.main()
