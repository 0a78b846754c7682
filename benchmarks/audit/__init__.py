"""Accuracy and speed of `archflags audit`: `python -m benchmarks.audit [accuracy] [speed]`."""
