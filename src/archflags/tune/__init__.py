"""`archflags tune`: find by measurement the recipes that make each tier fastest."""
