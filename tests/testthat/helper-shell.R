# Runs `fun` in a new R process, after some lines for the shell.
after_shell <- function(lines, fun, ...) {
  shell <- withr::local_tempfile()
  writeLines(c("#!/bin/sh", lines, paste("exec", shQuote(R.home("bin/R")), '"$@"')), shell)
  Sys.chmod(shell)
  environment(fun) <- globalenv()
  callr::r(fun, list(...), arch = shell, env = c(callr::rcmd_safe_env(), MINNOW_DEVICE = "CPU:0"))
}

# On Windows, pskill() ends the process. Current R ignores SIGINT if it was started that way, as a
# script's background jobs are.
gets_sigint <- function() {
  .Platform$OS.type == "unix" && tryCatch(interrupt = function(condition) TRUE, {
    tools::pskill(Sys.getpid(), tools::SIGINT)
    Sys.sleep(1)
    FALSE
  })
}

# A test that waits for its signal would never end.
skip_without_sigint <- function() testthat::skip_if_not(gets_sigint(), "SIGINT does not reach R")

interrupt_self <- function() {
  if (gets_sigint()) tools::pskill(Sys.getpid(), tools::SIGINT) else rlang::interrupt()
  Sys.sleep(5)
}
