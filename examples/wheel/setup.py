from setuptools import Extension, setup

search = Extension("nearest._search", ["src/search.c"], extra_compile_args=["-O3", "-march=native"])
setup(ext_modules=[search])
