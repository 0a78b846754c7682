"""One tree of programs and libraries that holds a build for each tier."""
