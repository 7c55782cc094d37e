# Sends the trials of a search to the workers of the current future plan, in batches.

# A plan can't have been chosen unless future is loaded.
has_workers <- function() isNamespaceLoaded("future") && !inherits(future::plan(), "sequential")

forks_workers <- function() has_workers() && inherits(future::plan(), "multicore")

dispatch_trials <- function(search, trials, on_record, show = ignore) {
  if (length(trials$fold) == 0 || is_time_up(search$task$clock)) {
    return()
  }
  if (!has_workers()) {
    return(run_trials(search$task, trials, on_record, show, search$fold_data))
  }
  former <- options(future.globals.maxSize = Inf)
  on.exit(options(former))
  count <- length(trials$fold)
  slots <- min(future::nbrOfWorkers(), count, 100)
  # Several for each worker even out their loads, and small ones are little to lose.
  gpus <- sum(startsWith(search$task$device, "GPU"))
  size <- min(ceiling(count / (4 * slots)), max(800 * gpus, 200))
  batches <- unname(split(seq_len(count), ceiling(seq_len(count) / size)))
  launch <- batch_launcher(search$task, trials, slots)
  on_record <- with_clock_told(search$task, trials, on_record)
  collect_batches(batches, slots, launch, on_record, show, search$task$clock)
}

batch_launcher <- function(task, trials, slots) {
  needs <- trace_value(task[c("build", "candidates", "preprocess", "callbacks")])
  host_workers <- count_workers_by_host(slots)
  # Formulas read the first two without naming them.
  options <- options()[intersect(c("contrasts", "na.action", needs$options), names(options()))]
  function(batch) {
    order <- list(
      task = task, trials = lapply(trials, `[`, batch), session = get_session(),
      host_workers = host_workers, options = options
    )
    future::future(
      quote(.minnow_run(.minnow_order)),
      substitute = FALSE, seed = NULL, packages = union("minnow", needs$packages),
      globals = c(needs$globals, list(.minnow_run = run_batch, .minnow_order = order))
    )
  }
}

host_name <- function() Sys.info()[["nodename"]]

# The workers on each host, by its name. One without a name is for any host.
count_workers_by_host <- function(slots) {
  plan <- future::plan()
  if (inherits(plan, "batchtools")) {
    return(1)
  }
  if (slots == 1 || !inherits(plan, "cluster") || inherits(plan, "multisession")) {
    return(slots)
  }
  # A worker stays taken until its answer is fetched, so each of these goes to another.
  ask <- function(i) try(future::future(host_name(), globals = list(host_name = host_name)), TRUE)
  questions <- lapply(seq_len(slots), ask)
  hosts <- lapply(
    questions, function(one) tryCatch(future::value(one), error = function(error) NULL)
  )
  c(table(as.character(unlist(hosts))), 1)
}

# On a worker. Returns a record for each trial, or NULL if the time was up.
run_batch <- function(order) {
  records <- vector("list", length(order$trials$fold))
  as_worker(order, {
    warn_once(run_trials(order$task, order$trials, function(i, record) records[[i]] <<- record))
  })
  records
}

# Runs `code` with the settings of the session that sent the `order`.
as_worker <- function(order, code) {
  former <- list(settings = the$settings, host_workers = the$host_workers)
  former_options <- options(order$options)
  on.exit({
    options(former_options)
    list2env(former, the)
    configure_pools()
  })
  the$host_workers <- value_for(order$host_workers, host_name()) %||%
    value_for(order$host_workers, "")
  set_session(order$session)
  code
}

# Each of those `running` has a `batch` and its `future`. `done` counts trials.
new_work_queue <- function(batches, slots) {
  mutable_record(
    waiting = batches, running = list(), slots = slots, done = 0,
    # The error of a launch that met a dead worker, and whether the next such is final.
    refusal = NULL, is_last_try = FALSE,
    # The plan to put back, once a worker has been taken out of it.
    users_plan = NULL
  )
}

collect_batches <- function(batches, slots, launch, on_record, show, clock) {
  work <- new_work_queue(batches, slots)
  # After an interrupt, answers that have come are kept.
  on.exit({
    take_answers(work, on_record)
    cancel_futures(lapply(work$running, `[[`, "future"))
    if (!is.null(work$users_plan)) future::plan(work$users_plan)
  })
  while (length(work$waiting) + length(work$running) > 0 && !is_too_late(clock)) {
    if (is_time_up(clock)) work$waiting <- list()
    fill_slots(work, launch)
    if (!take_answers(work, on_record)) Sys.sleep(0.01)
    show(work$done)
  }
}

fill_slots <- function(work, launch) {
  while (length(work$waiting) > 0 && length(work$running) < work$slots) {
    if (!is.null(work$refusal)) {
      # Workers can be changed only while none is busy.
      if (length(work$running) > 0) break
      replace_workers(work)
    }
    future <- tryCatch(launch(work$waiting[[1]]), FutureError = identity)
    failed <- inherits(future, "error")
    if (failed && inherits(future::plan(), "cluster") && !work$is_last_try) {
      work$refusal <- future
    } else if (failed && length(work$running) > 0) {
      # A scheduler may take only so many jobs.
      work$slots <- length(work$running)
    } else {
      work$is_last_try <- failed
      work$running <- c(work$running, list(list(batch = work$waiting[[1]], future = future)))
      work$waiting <- work$waiting[-1]
    }
  }
}

# Some versions of future go on offering work to a dead worker. Workers that it started are started
# afresh, and of a cluster that the user made, the others go on.
replace_workers <- function(work) {
  lost <- attr(work$refusal, "future")
  work$refusal <- NULL
  work$is_last_try <- TRUE
  plan <- future::plan("list")
  workers <- formals(plan[[1]])$workers
  if (!inherits(workers, "cluster")) {
    # future would give up at the dead one, and leave the others running.
    for (node in lost$workers) try(close(node$con), silent = TRUE)
    future::plan("sequential")
    # If they can't be started, the batches fail with the reason.
    try(future::plan(plan), silent = TRUE)
    return()
  }
  # Newer versions don't name the dead worker, but close its connection.
  dead <- lost$node %||% which(vapply(workers, is_disconnected, NA))
  if (length(dead) > 0 && length(dead) < length(workers)) {
    work$users_plan <- work$users_plan %||% plan
    others <- workers[-dead]
    plan[[1]] <- future::tweak(future::cluster, workers = others)
    try(future::plan(plan), silent = TRUE)
    work$slots <- min(work$slots, length(others))
    work$is_last_try <- FALSE
  }
}

# Another connection may have taken the number of one that was closed.
is_disconnected <- function(node) {
  current <- tryCatch(getConnection(node$con), error = ignore)
  !identical(attr(current, "conn_id"), attr(node$con, "conn_id"))
}

# Returns whether there were any.
take_answers <- function(work, on_record) {
  answers <- lapply(work$running, function(one) answer_of(one$future))
  ended <- !vapply(answers, is.null, NA)
  suspendInterrupts({
    for (i in which(ended)) {
      batch <- work$running[[i]]$batch
      lost <- if (inherits(answers[[i]], "error")) {
        new_trial_record(error = worker_error(answers[[i]]))
      }
      records <- if (is.null(lost)) answers[[i]] else rep(list(lost), length(batch))
      for (j in which(lengths(records) > 0)) on_record(batch[j], records[[j]])
      work$done <- work$done + length(batch)
    }
    work$running <- work$running[!ended]
  })
  any(ended)
}

# Older versions of future can't, and then the worker ends its batch first.
cancel_futures <- function(futures) {
  if (length(futures) == 0 || !"cancel" %in% getNamespaceExports("future")) {
    return()
  }
  for (future in futures) try(getExportedValue("future", "cancel")(future))
  # An answer that nobody fetches becomes a warning when its worker is next wanted.
  deadline <- now() + 2
  for (future in futures) {
    while (is.null(answer_of(future)) && now() < deadline) Sys.sleep(0.01)
  }
}

# NULL while the worker is busy.
answer_of <- function(future) {
  if (inherits(future, "error")) {
    return(future)
  }
  tryCatch(if (future::resolved(future)) future::value(future), error = identity)
}

worker_error <- function(error) {
  if (inherits(error, "minnow_error")) {
    return(error_record(error))
  }
  new_trial_error("device", paste0("The worker failed.\n", conditionMessage(error)))
}
