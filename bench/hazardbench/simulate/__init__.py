"""The components of a simulated scenario. Each is one class, with its keys beside its draw."""
