# The R side of hazardbench's bridge: Rscript bridge.R FILE FUNCTION FOLDER. See bridge.py for the files.
local({
  arguments <- commandArgs(trailingOnly = TRUE)
  folder <- arguments[3]
  say <- function(lines, ...) writeLines(enc2utf8(as.character(lines)), file.path(folder, ...), useBytes = TRUE)

  read_value <- function(file) {
    if (endsWith(file, ".txt")) return(readLines(file, encoding = "UTF-8"))
    numbers <- readBin(file, "double", file.size(file) / 8)
    if (endsWith(file, ".flag")) numbers != 0 else numbers
  }
  read_folder <- function(name) {
    files <- list.files(file.path(folder, name), full.names = TRUE)
    setNames(lapply(files, read_value), tools::file_path_sans_ext(basename(files)))
  }

  loaded <- warned <- character()
  md5sum <- tools::md5sum
  note <- function(file) {
    if (!is.character(file) || startsWith(file, folder) || startsWith(file, tempdir())) return()
    state <- if (file.exists(file)) md5sum(file) else ""
    loaded <<- c(loaded, paste(state, normalizePath(file, mustWork = FALSE)))
  }
  for (name in c("source", "sys.source")) {
    suppressMessages(trace(name, bquote(if (!missing(file)) .(note)(file)), print = FALSE, where = baseenv()))
  }

  # X has no column names, so names such as x1, x2, ... count its columns.
  check_order <- function(name, part) {
    labels <- if (is.null(dim(part))) names(part) else rownames(part)
    numbers <- suppressWarnings(as.integer(sub(".*\\D", "", labels)))
    if (length(numbers) && setequal(numbers, seq_along(numbers)) && is.unsorted(numbers)) {
      stop(name, " must be in the order of X's columns, but its names start ", toString(head(labels, 3)))
    }
  }

  fit <- function(method) {
    offered <- read_folder("in")
    if ("X" %in% names(offered)) offered$X <- matrix(offered[["X"]], nrow = length(offered$time), byrow = TRUE)
    for (name in intersect(c("X_test", "eligible"), names(offered))) {
      offered[[name]] <- matrix(offered[[name]], ncol = ncol(offered$X), byrow = TRUE)
    }
    for (name in intersect(c("groups", "blocks"), names(offered))) {
      labels <- offered[[paste0(name, "_of")]]
      offered[[name]] <- split(offered[[name]], factor(labels, unique(labels)))
    }
    given <- modifyList(offered[names(offered) %in% names(formals(method))], read_folder("params"))
    set.seed(offered$random_state)
    used <- system.time(rows <- do.call(arguments[2], given, envir = globalenv()))

    if (is.numeric(rows) && !"X" %in% names(offered)) rows <- list(numbers = rows)  # a component of a scenario
    if (!is.list(rows) || is.null(names(rows))) stop("the function must return a named list, such as list(coef = ...)")
    if ("sets" %in% names(rows) || !all(vapply(rows, is.list, TRUE))) rows <- setNames(list(rows), "")
    for (number in seq_along(rows)) {
      dir.create(file.path(folder, "out", number), recursive = TRUE)
      parts <- Filter(Negate(is.null), rows[[number]])
      for (name in intersect(names(parts), c("coef", "selected", "inclusion", "importance", "interval"))) {
        check_order(name, parts[[name]])
      }
      if (!is.null(parts[["interval"]])) parts$interval <- t(as.matrix(parts$interval))
      if (!is.null(parts[["sets"]])) parts$sets <- as.double(unlist(lapply(as.list(parts$sets), function(set) c(set, NaN))))
      parts$extras <- c(seconds = used[["user.self"]] + used[["sys.self"]], unlist(lapply(parts$extras, unname)))
      say(names(parts$extras), "out", number, "extras.txt")
      for (name in names(parts)) writeBin(as.double(parts[[name]]), file.path(folder, "out", number, paste0(name, ".f8")))
    }
    say(names(rows), "rows.txt")
  }

  # On standard error, warnings and the call's printed arguments would bury an error's message.
  tryCatch(withCallingHandlers({
    source(arguments[1], encoding = "UTF-8")
    method <- get(arguments[2], envir = globalenv(), mode = "function")
    if (dir.exists(file.path(folder, "in"))) fit(method) else say(names(formals(method)), "arguments.txt")
  }, warning = function(warning) {
    warned <<- union(warned, conditionMessage(warning))
    invokeRestart("muffleWarning")
  }, error = function(error) {
    calls <- vapply(sys.calls(), function(call) strtrim(deparse(call[[1]], nlines = 1), 60), "")
    message("Calls: ", paste(head(calls[cumsum(calls == arguments[2]) > 0], -1), collapse = " -> "))
    message("In: ", strtrim(deparse(conditionCall(error), nlines = 1), 100))
  }), error = function(error) say(conditionMessage(error), "error.txt"))

  # An upgrade replaces a package's DESCRIPTION, or puts one into a library that comes earlier.
  for (package in loadedNamespaces()) {
    for (library in unique(c(.libPaths(), dirname(system.file(package = package))))) {
      note(file.path(library, package, "DESCRIPTION"))
    }
  }
  say(warned, "warnings.txt")
  say(unique(loaded), "loaded.txt")
})
