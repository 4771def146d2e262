"""`auto` on tables: forward selection in an additive model with terms for pairs. docs/methods.md defines it."""
