"""Making compilers obey: the launcher's generator, the shims and the build environment."""
