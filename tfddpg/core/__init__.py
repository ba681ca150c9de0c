"""Spaces, records, interfaces, settings, seeding and errors. Nothing here imports TensorFlow."""
