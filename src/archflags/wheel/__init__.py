"""One wheel that holds a build for each tier."""
