from nearest._search import built_for, find

__all__ = ["built_for", "find"]
