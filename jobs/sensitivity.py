"""`spark-submit jobs/sensitivity.py` takes the options of `bnspark sensitivity`."""

import sys

from bnspark.cli import main

if __name__ == "__main__":
    main(["sensitivity", *sys.argv[1:]])
