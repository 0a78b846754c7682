"""Reading ELF files and static archives. Only `instructions` needs the audit extra."""
