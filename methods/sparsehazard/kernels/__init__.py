"""What compiled code stands on: array layouts, compilation and threads."""
