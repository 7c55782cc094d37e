# A short-lived process that starts CUDA in place of this one, where that would spoil later forks.

# Calls one of the engine's functions that may start CUDA: here, if it has been started already.
ask_engine <- function(name, ...) {
  if (engine_cuda_state()$started) get(name, topenv())(...) else ask_child(name, list(...))
}

# A child can't reach the console. So one that finds the driver compiling ends at once, and the user
# is told before another takes its time.
try_in_child <- function(place) {
  mark <- tempfile("compiling")
  on.exit(unlink(mark))
  place$on_no_room_for_cublas <- NULL
  place$on_slow_compile <- child_function(list(mark = mark), function() {
    file.create(mark)
    unlink(tempdir(), recursive = TRUE)
    tools::pskill(Sys.getpid(), tools::SIGTERM)
  })
  tryCatch(ask_child("engine_try_gpu", list(place)), minnow_device_error = function(error) {
    if (!file.exists(mark)) stop(error)
    report_compiling()
    place$on_slow_compile <- NULL
    ask_child("engine_try_gpu", list(place), seconds = 900)
  })
}

ask_child <- function(name, arguments, seconds = 120) {
  question <- tempfile("question")
  answer <- tempfile("answer")
  log <- tempfile("log")
  on.exit(unlink(c(question, answer, log)))
  dll <- getNamespaceInfo(topenv(), "DLLs")[[1]][["path"]]
  folders <- .libPaths()
  # All travels in a file, so that the command line has nothing that Windows would quote wrongly.
  saveRDS(file = question, child_function(
    mget(c("name", "arguments", "answer", "dll", "folders")),
    function() {
      loadNamespace("Rcpp", folders)
      symbol <- getNativeSymbolInfo(paste0("_minnow_", name), dyn.load(dll))
      saveRDS(do.call(.Call, c(list(symbol), arguments)), answer)
    }
  ))
  # Under R CMD check, this names a file that every new R process would look for.
  local_unset("R_TESTS")
  script <- "readRDS(commandArgs(TRUE))()"
  suppressWarnings(system2(
    file.path(R.home("bin"), "Rscript"),
    c("--vanilla", "--default-packages=NULL", "-e", shQuote(c(script, question))),
    stdout = log, stderr = log, timeout = seconds
  ))
  if (!file.exists(answer)) {
    abort_device(c(
      "The NVIDIA driver gave no answer.", utils::tail(readLines(log, warn = FALSE), 3),
      "Check it with `nvidia-smi`."
    ))
  }
  readRDS(answer)
}

# One that sees base R and these `values`, so that the child need not load minnow.
child_function <- function(values, f) {
  environment(f) <- list2env(values, parent = baseenv())
  utils::removeSource(f)
}
