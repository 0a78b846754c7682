"""One x86-64 build that never crashes on the oldest host and runs at native speed on the newest."""

__version__ = "0.1.0"
