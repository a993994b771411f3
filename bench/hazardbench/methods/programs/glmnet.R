# R's glmnet as a hazardbench method. One cross-validation on the study's folds gives two rows.
suppressMessages(library(glmnet))

lasso <- function(X, time, event, folds, unpenalized = NULL, alpha = 1, lambda.min.ratio = 0.05) {
  fit <- cv.glmnet(
    scale(X, scale = FALSE), survival::Surv(time, event),
    family = "cox", foldid = folds, alpha = alpha, lambda.min.ratio = lambda.min.ratio,
    penalty.factor = replace(rep(1, ncol(X)), unpenalized, 0)
  )
  list(
    min = list(coef = as.vector(coef(fit, s = "lambda.min"))),
    `1se` = list(coef = as.vector(coef(fit, s = "lambda.1se")))
  )
}
