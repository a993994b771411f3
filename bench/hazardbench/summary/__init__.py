"""From the long table of results to means, differences and verdicts, each with its Monte Carlo error."""
