"""What limits exclude between the points of a scan: ranges of one parameter, and contours in a plane."""
