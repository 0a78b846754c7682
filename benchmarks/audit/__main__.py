from benchmarks.audit import main

main()
