"""Features, what each implies, their spellings and CPUID bits; levels and targets."""
