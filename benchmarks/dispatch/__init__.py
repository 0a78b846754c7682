"""Dispatched code beside the lowest common build, target_clones and -march=native."""
