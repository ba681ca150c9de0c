"""What the algorithms for several agents share."""
