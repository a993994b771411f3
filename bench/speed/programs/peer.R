# Times an R peer. `speed.peers` has the protocol.
# Each peer takes one fold's standardised data, and returns coefficients as columns by steps.
library(survival)

grpreg <- function(penalty) {
  function(d, slack) {
    grpreg::grpsurv(d$X, d$y, d$group, penalty, lambda = d$grid, eps = 1e-3 * slack, dfmax = d$most, warn = FALSE)$beta
  }
}

peers <- list(
  glmnet = function(d, slack) {
    y <- if (any(d$strata > 0)) glmnet::stratifySurv(d$y, d$strata + 1) else d$y
    glmnet::glmnet(
      d$X, y, "cox",
      lambda = d$grid, standardize = FALSE, cox.ties = "breslow", control = list(thresh = 1e-7 * slack)
    )$beta
  },
  `grpreg lasso` = grpreg("grLasso"),
  `grpreg mcp` = grpreg("grMCP"),
  `grpreg scad` = grpreg("grSCAD"),
  `grpreg cmcp` = grpreg("cMCP"),
  SGL = function(d, slack) {
    # SGL scales columns to norm 1, and divides by the number of rows at risk at the first event.
    n <- nrow(d$X)
    at_risk <- sum(d$y[, "time"] >= min(d$y[d$y[, "status"] == 1, "time"]))
    data <- list(x = d$X / sqrt(n), time = d$y[, "time"], status = d$y[, "status"])
    SGL::SGL(
      data, d$group, "cox",
      lambdas = d$grid * sqrt(n) / at_risk, step = n, thresh = 1e-3 * slack, standardize = FALSE
    )$beta / sqrt(n)
  },
  BhGLM = function(d, slack) {
    # As in its own cv.bh, a fold starts from the fit on all rows.
    colnames(d$X) <- paste0("x", seq_len(ncol(d$X)))
    groups <- split(colnames(d$X), d$group)
    sapply(seq_along(d$grid), function(step) {
      BhGLM::bmlasso(
        d$X, d$y, "cox",
        ss = c(d$grid[step], 1), group = groups, epsilon = 1e-4 * slack, init = d$start[, step]
      )$coefficients
    })
  },
  survival = function(d, slack) {
    control <- coxph.control(eps = 1e-9 * slack)
    cbind(vapply(seq_len(ncol(d$X)), function(j) {
      x <- d$X[, j, drop = FALSE]
      coxph.fit(x, d$y, NULL, NULL, NULL, control, NULL, "efron", NULL, resid = FALSE)$coefficients
    }, 0))
  }
)

training <- function(given, fold) {
  rows <- given$folds != fold
  X <- given$X[rows, ]
  X <- X - rep(colMeans(X), each = nrow(X))
  scale <- sqrt(colMeans(X^2))
  scale[scale < 1e-12] <- 1
  modifyList(given, list(
    X = X / rep(scale, each = nrow(X)), scale = scale,
    y = Surv(given$time, given$event)[rows], strata = given$strata[rows]
  ))
}

main <- function(name, folder) {
  setwd(folder)
  files <- Sys.glob("*.in")
  given <- setNames(lapply(files, function(f) readBin(f, "double", file.size(f) / 8)), sub(".in$", "", files))
  given$X <- matrix(given$X, length(given$time))
  spent <- 0
  for (fold in 0:max(given$folds)) {
    part <- training(given, fold)
    if (fold == 0) { # loads what the peer loads on first use
      few <- list(X = part$X[, 1:10], group = rep(1:2, each = 5), grid = head(part$grid, 2))
      peers[[name]](modifyList(part, few), 1)
    }
    for (slack in given$slack) {
      file.create("started")
      seconds <- c()
      while (!length(seconds) || (fold == 0 && sum(seconds) < 0.1)) {
        seconds <- c(seconds, sum(system.time(coef <- peers[[name]](part, slack))[1:2]))
      }
      coef <- as.matrix(coef)
      at <- which(coef != 0, arr.ind = TRUE)
      found <- c(median(seconds), ncol(coef), at - 1, (coef / part$scale)[at])
      writeBin(found, sprintf("%g-%d.out", slack, fold))
      spent <- spent + seconds[1]
    }
    if (fold == 0) given$start <- coef
    if (spent >= given$budget) break
  }
}

arguments <- commandArgs(trailingOnly = TRUE)
if (length(arguments) == 1) cat(format(packageVersion(arguments))) else main(arguments[1], arguments[2])
