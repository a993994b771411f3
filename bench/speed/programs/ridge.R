# Prints the CPU seconds of glmnet's cross-validated ridge regression, as its users call it.
# The file holds doubles, by columns: the time, the event, the fold, the penalised columns and the covariates.
library(survival)

arguments <- commandArgs(trailingOnly = TRUE)
file <- arguments[1]
n_rows <- as.integer(arguments[2])
n_covariates <- as.integer(arguments[3])

given <- matrix(readBin(file, "double", file.size(file) / 8), n_rows)
y <- Surv(given[, 1], given[, 2])
X <- given[, -(1:3)]
factors <- rep(1:0, c(ncol(X) - n_covariates, n_covariates))

invisible(glmnet::glmnet(X[, 1:10], y, "cox", alpha = 0)) # loads what the peer loads on first use
taken <- system.time(glmnet::cv.glmnet(X, y, family = "cox", alpha = 0, foldid = given[, 3], penalty.factor = factors))
cat(sum(taken[1:2]))
