"""Closed forms for long tables of counts. They only save time: one test holds them to the general path's numbers."""
