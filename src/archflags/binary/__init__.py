"""ELF files in and out, the instruction decoder, and finding a library within a root."""
