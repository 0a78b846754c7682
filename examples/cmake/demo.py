"""Move a buffer with the extension in a build folder: python demo.py BUILD_FOLDER"""

import importlib
import sys

sys.path.insert(0, sys.argv[1])
transfer = importlib.import_module("transfer")

source = bytes(range(256)) * 100
target = bytearray(len(source))
moved, checksum = transfer.write(source, target)
assert (target, checksum) == (source, sum(source))
print(f"moved {moved} bytes")
