"""Results as text, tables, figures and pages. Nothing is computed here."""
