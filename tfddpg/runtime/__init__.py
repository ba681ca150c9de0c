"""Starting TensorFlow, devices and compiled calls: what touches the process or a private API."""
