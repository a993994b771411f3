"""Compare variable selection methods for survival data, and analyse cohorts with them."""
