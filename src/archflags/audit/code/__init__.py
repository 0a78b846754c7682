"""Whether a file's instructions run on a CPU.

A file becomes an `Image` (`linked`, `objects`). One numpy pass (`sweep`) finds where it may hold a
new instruction or refer to an address, which gives `Functions` and a `CallGraph`. Only the
functions that can change the verdict are then decoded (`flow`), by the rules in `judge`.

Where a file has `Checks` of the CPU, `knowledge` follows their answers (`tracing`) to the branches
that they decide, and `exposure` looks for a way around those. `rehearsal` runs the checks on paper
(`execution`), to see which of them a CPU passes.
"""
