"""The frequentist methods of Demortier's talk, side by side."""
