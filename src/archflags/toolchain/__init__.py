"""Running programs, identifying compilers, and asking what they can build."""
