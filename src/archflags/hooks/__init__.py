"""Holding the build of a Python project to the fleet that its `[tool.archflags]` table names.

These hooks run in every build of an environment, so until a table is found they import next to
nothing.
"""
