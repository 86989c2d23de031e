"""The compiled likelihood. This is its only implementation: every value and derivative comes from here."""
