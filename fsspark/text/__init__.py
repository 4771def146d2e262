"""Text as features: the kernel, tokens, tallies and terms."""
