from setuptools import Extension, setup

# The hook replaces -march=native with the fleet's baseline.
checksum = Extension("checksum", ["checksum.c"], extra_compile_args=["-O3", "-march=native"])

setup(ext_modules=[checksum])
