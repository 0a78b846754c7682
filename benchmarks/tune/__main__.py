"""python -m benchmarks.tune [defaults] [kernels] [programs]"""

import sys

from benchmarks.tune import main

main(sys.argv[1:]) if sys.argv[1:] else main()
