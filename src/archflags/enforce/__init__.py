"""Running a build under the launcher, and checking what it made."""
