"""The one solver of the penalised Cox models: all folds in lockstep, each on a small working set."""
