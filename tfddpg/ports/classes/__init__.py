"""Ported classes that are driven from a user's own loop."""
