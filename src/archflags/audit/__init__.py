"""Binaries against a fleet: which hosts a file will fail on, and why."""
