"""The interface of environments that are written in TensorFlow."""
