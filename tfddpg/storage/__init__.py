"""The run folder: checkpoints, replay chunks and TensorBoard logs."""
