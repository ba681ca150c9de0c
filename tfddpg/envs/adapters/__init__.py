"""Gymnasium and PettingZoo environments as batches, here or in subprocesses."""
