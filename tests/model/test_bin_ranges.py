"""Bins as messages name them."""

import numpy as np

from hepsearch_root.model.bin_ranges import bin_ranges


def test_neighbours_form_a_range_and_a_long_list_is_cut():
    assert bin_ranges(np.array([False, True])) == "bin 1"
    assert bin_ranges(np.array([True, True, True, False, True])) == "bins 0-2, 4"
    assert bin_ranges(np.arange(100) % 2 == 0).endswith("36, 38 and 30 more")
