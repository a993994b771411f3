# The R side of hazardbench's bridge: Rscript bridge.R FILE FUNCTION FOLDER. See bridge.py for the files.
tryCatch(local({
  arguments <- commandArgs(trailingOnly = TRUE)
  folder <- arguments[3]

  read_value <- function(file) {
    if (endsWith(file, ".txt")) return(readLines(file, encoding = "UTF-8"))
    numbers <- readBin(file, "double", file.size(file) / 8)
    if (endsWith(file, ".flag")) numbers != 0 else numbers
  }
  read_folder <- function(name) {
    files <- list.files(file.path(folder, name), full.names = TRUE)
    setNames(lapply(files, read_value), tools::file_path_sans_ext(basename(files)))
  }

  offered <- read_folder("in")
  offered$X <- matrix(offered[["X"]], nrow = length(offered$time), byrow = TRUE)
  offered$X_test <- matrix(offered$X_test, ncol = ncol(offered$X), byrow = TRUE)
  if (!is.null(offered$group_of)) {
    offered$groups <- split(offered$groups, factor(offered$group_of, unique(offered$group_of)))
  }

  source(arguments[1], encoding = "UTF-8")
  method <- get(arguments[2], envir = globalenv(), mode = "function")
  given <- modifyList(offered[names(offered) %in% names(formals(method))], read_folder("params"))
  set.seed(offered$random_state)
  used <- system.time(rows <- do.call(arguments[2], given, envir = globalenv()))

  if (!is.list(rows) || is.null(names(rows))) stop("the function must return a named list, such as list(coef = ...)")
  if (!all(vapply(rows, is.list, TRUE))) rows <- setNames(list(rows), "")
  for (number in seq_along(rows)) {
    out <- file.path(folder, "out", number)
    dir.create(out, recursive = TRUE)
    parts <- c(Filter(Negate(is.null), rows[[number]]), seconds = used[["user.self"]] + used[["sys.self"]])
    for (name in names(parts)) writeBin(as.double(parts[[name]]), file.path(out, paste0(name, ".f8")))
  }
  writeLines(enc2utf8(names(rows)), file.path(folder, "out", "rows.txt"), useBytes = TRUE)
}), error = function(error) {
  # On standard error, warnings and the call's printed arguments would bury the message.
  file <- file.path(commandArgs(trailingOnly = TRUE)[3], "error.txt")
  writeLines(enc2utf8(conditionMessage(error)), file, useBytes = TRUE)
  quit(status = 1)
})
