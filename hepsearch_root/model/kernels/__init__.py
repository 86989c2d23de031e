"""The compiled likelihood: every value and derivative that a fit uses comes from here."""
