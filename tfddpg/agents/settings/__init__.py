"""The settings that several algorithms share. Nothing here imports TensorFlow."""
