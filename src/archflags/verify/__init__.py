"""Running a command under qemu-user as each CPU of a fleet."""
