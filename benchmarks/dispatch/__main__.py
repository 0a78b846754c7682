"""python -m benchmarks.dispatch [--chart]    --chart also draws docs/dispatch-speed.svg."""

import sys

from benchmarks.dispatch import main

main(draw="--chart" in sys.argv)
