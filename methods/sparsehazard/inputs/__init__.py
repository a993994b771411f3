"""Reading and checking what a user passes. Everything behind this may trust its arrays."""
