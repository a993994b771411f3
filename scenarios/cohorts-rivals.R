# The two peers of cohorts-rivals.toml, at settings that take a few seconds a fit.

# blockForest, tuned on 12 sets of 150 trees, with the covariates as a block of their own. One block is a plain forest.
block_forest <- function(X, time, event, X_test, blocks = NULL, unpenalized = NULL) {
  colnames(X) <- colnames(X_test) <- paste0("x", seq_len(ncol(X)))
  if (is.null(blocks)) blocks <- list(setdiff(seq_len(ncol(X)), unpenalized))
  if (!is.null(unpenalized)) blocks <- c(blocks, list(unpenalized))
  y <- survival::Surv(time, event)
  if (length(blocks) == 1) {
    forest <- ranger::ranger(x = X, y = y, num.trees = 1000, splitrule = "extratrees", num.threads = 1)
  } else {
    suppressMessages(library(blockForest))
    library(survival)
    forest <- blockfor(X, y, unname(blocks), num.trees = 1000, nsets = 12, num.trees.pre = 150, num.threads = 1)$forest
  }
  list(risk = rowSums(predict(forest, data = X_test, num.threads = 1)$chf))
}

# CoxBoost with the covariates unpenalised, and up to 60 steps by 5-fold cross-validation.
cox_boost <- function(X, time, event, unpenalized = NULL) {
  suppressMessages(library(CoxBoost))
  varies <- apply(X, 2, sd) > 0
  forced <- if (!is.null(unpenalized)) which(which(varies) %in% unpenalized)
  Z <- scale(X[, varies])
  settings <- list(time = time, status = as.integer(event), x = Z, unpen.index = forced, penalty = 9 * sum(event))
  steps <- do.call(cv.CoxBoost, c(settings, maxstepno = 60, K = 5))$optimal.step
  coef <- numeric(ncol(X))
  coef[varies] <- coef(do.call(CoxBoost, c(settings, stepno = steps, standardize = FALSE))) / attr(Z, "scaled:scale")
  list(coef = coef)
}
