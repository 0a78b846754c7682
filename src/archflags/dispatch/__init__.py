"""One object that holds every tier of some sources, under their own symbol names."""
