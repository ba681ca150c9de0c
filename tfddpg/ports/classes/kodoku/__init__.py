"""KODOKU's trainer, environments and managers, on the league."""
