# These tests need the simulator: run them with `tools/simulate`. CUDA starts once in a process, so
# each scenario has a process of its own, and this one only watches.

# Later processes see these GPUs, with nothing on them.
local_gpus <- function(gpus = "4096:86", ..., frame = parent.frame()) {
  state <- withr::local_tempfile(.local_envir = frame)
  withr::local_envvar(
    CUDA_SIM_CARDS = gpus, CUDA_SIM_STATE = state, MINNOW_DEVICE = NA, ..., .local_envir = frame
  )
}

# An empty file ahead of a library hides the simulator's, and any real one too.
local_missing <- function(libraries, frame = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = frame)
  file.create(file.path(folder, libraries))
  path <- paste(folder, Sys.getenv("R_LD_LIBRARY_PATH"), sep = ":")
  withr::local_envvar(R_LD_LIBRARY_PATH = path, CUDA_HOME = folder, .local_envir = frame)
}

local_no_cublas <- function(frame = parent.frame()) {
  local_missing(c("libcublas.so.12", "libcublas.so.13"), frame)
}

simulator_folder <- function() {
  folders <- strsplit(Sys.getenv("R_LD_LIBRARY_PATH"), ":", fixed = TRUE)[[1]]
  grep("cuda-sim", folders, value = TRUE)[1]
}

# Runs `.code` in a new R process, which has helper-scenario.R and the values in `...`.
in_session <- function(.code, ..., background = FALSE) {
  run <- function(code, values, scenario) {
    library(minnow)
    options(keras.verbose = 0, warn = 2)
    source(scenario)
    eval(code, values, globalenv())
  }
  scenario <- normalizePath(testthat::test_path("helper-scenario.R"))
  arguments <- list(substitute(.code), list(...), scenario)
  if (background) {
    return(callr::r_bg(run, arguments, supervise = TRUE))
  }
  callr::r(run, arguments, timeout = 300)
}

result_of <- function(process) {
  process$wait(300000)
  process$get_result()
}

# A session that holds what `code` takes until the calling test ends.
local_neighbour <- function(code, frame = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = frame)
  process <- in_session(
    {
      eval(code)
      meet(folder, 2)
      Sys.sleep(300)
    },
    code = substitute(code), folder = folder, background = TRUE
  )
  withr::defer(process$kill(), frame)
  meet(folder, 2)
  process
}

# The simulator's context, and the step that graphs read, which lives as long as it does.
# A tiny network loads no cuBLAS, which would take 8 MiB more.
step_bytes <- 32
context_bytes <- 100 * 2^20 + step_bytes
