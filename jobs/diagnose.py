"""`spark-submit jobs/diagnose.py` takes the options of `bnspark diagnose`."""

import sys

from bnspark.cli import main

if __name__ == "__main__":
    main(["diagnose", *sys.argv[1:]])
