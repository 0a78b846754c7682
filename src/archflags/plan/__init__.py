"""From a Fleet to a Plan: baseline, limiting hosts, compiler constraints and tiers."""
