"""The tiers' default flags on real programs, and what `archflags tune` adds.

Builds and tuning files are kept between runs. Delete the folder `tune` to make them again.
"""

from benchmarks.tune import defaults, programs, tuned


def main(parts=("defaults", "kernels", "programs")):
    programs.write_inputs()
    runs = {"defaults": defaults.main, "kernels": tuned.kernels, "programs": tuned.programs}
    for part in parts:
        runs[part]()
