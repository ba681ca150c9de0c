"""Steps, searches and memory, beside the peers'."""
