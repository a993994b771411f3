"""`AutoCox`: a dense background and a few large effects, in one model."""
