# R's glmnet as a hazardbench method. One cross-validation on the study's folds gives two rows.
suppressMessages(library(glmnet))

lasso <- function(X, time, event, folds, unpenalized = NULL, strata = NULL, entry = NULL, weight = NULL, offset = NULL,
                  alpha = 1, lambda.min.ratio = 0.05) {
  # glmnet refuses a time of 0, and a Cox model sees only the order of the times.
  y <- if (is.null(entry)) survival::Surv(time + (min(time) == 0), event) else survival::Surv(entry, time, event)
  fit <- cv.glmnet(
    scale(X, scale = FALSE), if (is.null(strata)) y else stratifySurv(y, as.integer(factor(strata))),
    family = "cox", weights = weight, offset = offset, foldid = folds, alpha = alpha,
    lambda.min.ratio = lambda.min.ratio, penalty.factor = replace(rep(1, ncol(X)), unpenalized, 0)
  )
  list(
    min = list(coef = as.vector(coef(fit, s = "lambda.min"))),
    `1se` = list(coef = as.vector(coef(fit, s = "lambda.1se")))
  )
}
