"""Whether the types that code of two tiers can share are laid out alike."""
