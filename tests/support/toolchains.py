"""A C program that dies on a Core 2 if it is built for the builder, and files emitted for it."""

import pkgutil

from archflags.emit import KINDS
from support.plans import plan_of

PROGRAM = """
unsigned char data[256];
int main(int count, char **words) {
  unsigned sum = 0;
  for (int i = 0; i < 200 + count; i++) sum += data[i] * data[i];
  return sum;
}
"""


def emit(kind, fleet_text, path):
    """Write a fleet beside `path`, and the file of this kind to it."""
    text = pkgutil.resolve_name(KINDS[kind])(plan_of(path.parent, fleet_text))
    path.write_text(text, encoding="utf-8")
    return path
