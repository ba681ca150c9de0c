"""All that imitates another library."""
