"""python -m benchmarks.dispatch [--chart]    --chart also draws docs/dispatch-speed.svg."""

import sys
from pathlib import Path

from benchmarks.dispatch import chart, costs, speed
from benchmarks.dispatch.builds import COMPILERS, prepare


def main(draw=False):
    processor = prepare()
    means = {compiler: speed.kernels(compiler) for compiler in COMPILERS}
    speed.hygon()
    speed.real_library()
    costs.stub()
    costs.build_time()
    if draw:
        path = Path(__file__).parents[2] / "docs" / "dispatch-speed.svg"
        path.write_text(chart.draw(means, processor))


if __name__ == "__main__":
    main(draw="--chart" in sys.argv)
