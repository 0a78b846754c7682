"""Copying a project, building it for each tier, and comparing and fusing the results."""
