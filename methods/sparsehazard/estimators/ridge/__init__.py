"""Cox models with normal priors: ridge regression, and the background of `AutoCox`."""
