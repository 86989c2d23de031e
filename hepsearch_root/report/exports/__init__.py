"""What results give to ROOT and HEPData. `io` writes it."""
