"""From fleet.yaml, captures and this machine to a Fleet."""
