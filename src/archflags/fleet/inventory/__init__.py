"""Saved listings of many hosts. Each reader turns one format into plain host records."""
