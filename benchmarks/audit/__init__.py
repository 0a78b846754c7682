"""Accuracy and speed of `archflags audit`. The first run fetches, builds and emulates its cases."""


def main():
    from benchmarks.audit import accuracy, speed

    # Speed comes first: a child's peak memory starts from that of this process.
    speed.main()
    accuracy.main()
