"""Dispatched code beside the lowest common build, target_clones and -march=native."""

from pathlib import Path

from benchmarks.dispatch import chart, costs, speed
from benchmarks.dispatch.builds import COMPILERS, prepare


def main(draw=False):
    processor = prepare()
    speeds = {compiler: speed.kernels(compiler) for compiler in COMPILERS}
    speed.hygon()
    speed.real_library()
    costs.stub()
    costs.build_time()
    if draw:
        path = Path(__file__).parents[2] / "docs" / "dispatch-speed.svg"
        path.write_text(chart.draw(speeds, processor))
