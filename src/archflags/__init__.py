"""One x86-64 build that never crashes on the oldest host and runs at native speed on the newest."""

__version__ = "0.2.0"
__all__ = ["ArchflagsError", "Plan", "resolve"]

# The build hooks import this package in every build of an environment, so it loads nothing yet.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from archflags.api import Plan, resolve
    from archflags.errors import ArchflagsError
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'archflags' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f"archflags.{'errors' if 'Error' in name else 'api'}"), name)
