"""Holding real compilers and builds to a plan."""
