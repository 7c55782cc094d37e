# A search's time limit. Times are those of the wall clock, which workers can read too.

# NULL without a limit.
start_clock <- function(time_limit) {
  if (inherits(time_limit, "difftime")) time_limit <- as.double(time_limit, units = "secs")
  if (is.null(time_limit) || identical(time_limit, Inf)) {
    return(NULL)
  }
  limit <- check_number(time_limit, above = 0)
  mutable_record(
    limit = limit, end = now() + limit,
    # The seconds that are set aside to stop and make the result, and to train the best model.
    margin = min(0.2 + limit / 100, limit / 4), reserve = 0,
    # When the rung that is running must make way for later ones, if it has a candidate for them.
    rung_end = Inf, has_candidate = FALSE
  )
}

is_time_up <- function(clock) {
  !is.null(clock) &&
    now() > min(if (clock$has_candidate) clock$rung_end, clock$end - clock$margin - clock$reserve)
}

# Workers stop by themselves, so their answers are waited for a little longer.
is_too_late <- function(clock) !is.null(clock) && now() > clock$end - clock$reserve / 2

# The first rung alone would only tell which candidates start fastest.
start_rung_clock <- function(clock, is_first_of_several) {
  if (!is.null(clock)) clock$rung_end <- if (is_first_of_several) (now() + clock$end) / 2 else Inf
}

# Returns an `on_record` that tells the clock first. Any candidate may win, so the slowest decides
# how much time is set aside.
with_clock_told <- function(task, trials, on_record) {
  clock <- task$clock
  if (is.null(clock)) {
    return(on_record)
  }
  force(on_record)
  ended <- numeric(length(task$candidates))
  function(i, record) {
    if (!is.null(record$refit_seconds)) {
      clock$reserve <- min(max(clock$reserve, 0.1 + 1.5 * record$refit_seconds), clock$limit / 2)
      candidate <- trials$candidate[i]
      ended[candidate] <<- ended[candidate] + 1
      if (ended[candidate] == length(task$folds)) clock$has_candidate <- TRUE
    }
    on_record(i, record)
  }
}

# The result has rows for untried trials too.
widen_margin <- function(clock, trials) {
  if (!is.null(clock)) clock$margin <- min(clock$margin + trials / 1e4, clock$limit / 4)
}

# A search without a best model is of little use, so that gets a moment even if it is late.
release_reserve <- function(clock) {
  if (!is.null(clock)) {
    clock$reserve <- 0
    clock$end <- max(clock$end, now() + 2 * clock$margin)
  }
}

# How long this trial's candidate would take on all rows.
estimate_refit <- function(task, trial, outcome) {
  if (trial$fold == 0) {
    return(NULL)
  }
  done <- length(outcome$history$epochs)
  goes_on <- isTRUE(outcome$paused) && !any(have_trait(task$callbacks, "stops_early"))
  epochs <- if (goes_on) trial$settings$epochs else done
  each <- sum(unlist(outcome$history$timing)) / max(done - trial$settings$first_epoch, 1)
  each * epochs * task$rows / length(task$folds[[trial$fold]]$training)
}

# Calls `run(show)`, and leaves it at the first call of `show` after the time is up.
within_time <- function(clock, show, run) {
  callCC(function(leave) {
    if (is_time_up(clock)) leave(NULL)
    run(function(...) {
      show(...)
      if (is_time_up(clock)) leave(NULL)
    })
  })
}
