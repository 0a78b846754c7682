"""What names mean: CPUs, guest models, instances, compilers and systems."""
