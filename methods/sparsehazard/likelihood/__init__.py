"""The Cox likelihood, and what follows from risks: baselines and concordance."""
