# Runs trials side by side in the engine. R makes the next trials while earlier ones train, so only
# some exist at any time.

new_fleet <- function(count, on_end) {
  mutable_record(
    count = count, on_end = on_end, sites = list(), has_split = FALSE, in_turn = FALSE,
    # The trials that the engine has, by number.
    trials = new.env(),
    # How many have been asked for and are in the engine, and the progress that no site counts.
    given = 0, inside = 0, done = 0
  )
}

# `sample` is some trials that stand for all `count` of them. If those have one shape, then so have
# `alike` of all.
fleet_estimate <- function(sample, count, alike = count) {
  function() {
    loads <- vapply(sample, function(trial) {
      spec <- model_spec(trial$model, "train", trial$data$shapes)
      batch <- engine_estimate(spec, trial$sources$training$batch_rows, modest_gpu)
      steps <- fit_params(trial$sources, trial$settings, 0)$steps * trial$settings$epochs
      c(batch$work, batch$work * steps, sum(batch$memory$bytes), batch$fused, batch$batched)
    }, numeric(5))
    work <- loads[1, ]
    is_fused <- loads[4, ] == 1
    # Outside the fused kernel, only models of one shape share their launches.
    is_shared <- loads[5, ] == 1 & all(work == work[1])
    sharers <- ifelse(is_fused, count, ifelse(is_shared, alike, 1))
    new_work_estimate(
      step = mean(work * sharers), total = mean(loads[2, ]) * count, bytes = max(loads[3, ]),
      general = !all(is_fused)
    )
  }
}

# `make(i)` gives a trial, or NULL to leave it out, and `on_end(i, trial, outcome)` hears of each.
# After an interrupt, it also hears of those that were running, with `stopped` in their outcomes.
# `device` may be several GPUs. Returns the names of the devices.
run_fleet <- function(count, make, on_end, device, estimate, show) {
  fleet <- new_fleet(count, on_end)
  on.exit(suspendInterrupts(close_fleet(fleet)))
  open_sites(fleet, device, estimate)
  used <- vapply(fleet$sites, function(site) site$device$name, "")
  either <- list(name = paste(used, collapse = " or "))
  log_placement(paste("Each of", counted(count, "model")), either)
  while (fleet$given < count || fleet$inside > 0) {
    give_trials(fleet, make)
    for (site in fleet$sites) {
      more_to_come <- fleet$given < count && !fleet$in_turn
      suspendInterrupts({
        for (result in collect_site(fleet, site, more_to_come)) take_result(fleet, site, result)
      })
    }
    handles <- lapply(fleet$sites, `[[`, "handle")
    show(
      fleet$done + sum(vapply(handles, engine_fleet_progress, 0)),
      do.call(c, lapply(handles, engine_fleet_histories))
    )
    # This loop does too little in R to notice an interrupt by itself.
    Sys.sleep(0)
  }
  used
}

close_fleet <- function(fleet) {
  on.exit(for (site in fleet$sites) engine_fleet_close(site$handle))
  results <- lapply(fleet$sites, function(site) engine_fleet_stop(site$handle))
  for (i in seq_along(results)) {
    for (result in results[[i]]) end_trial(fleet, fleet$sites[[i]], result, !result$has_ended)
  }
}

give_trials <- function(fleet, make) {
  deadline <- now() + 0.05
  while (fleet$given < fleet$count && !(fleet$in_turn && fleet$inside > 0) && now() < deadline) {
    wanting <- vapply(fleet$sites, function(site) engine_fleet_wants_more(site$handle), NA)
    site <- least_busy(fleet$sites[wanting])
    if (is.null(site)) break
    fleet$given <- fleet$given + 1
    enter_trial(fleet, fleet$given, make(fleet$given), site)
  }
}

enter_trial <- function(fleet, number, trial, site) {
  if (!is.null(trial) && any(needs_r(trial$callbacks))) trial <- or_end(fleet, number, trial)
  if (is.null(trial)) {
    fleet$done <- fleet$done + 1
    return()
  }
  if (trial$in_turn && !fleet$in_turn) {
    fleet$in_turn <- TRUE
    narrow_site(fleet, site)
  }
  trial$entries <- trial$context$session$entries %||% weight_entries(trial$model)
  fleet$trials[[as.character(number)]] <- trial
  send_trial(fleet, number, site)
  fleet$inside <- fleet$inside + 1
}

# A search outlasts a callback that can't start.
or_end <- function(fleet, number, trial) {
  if (is.null(trial$fold)) {
    return(start_trial_callbacks(trial))
  }
  tryCatch(start_trial_callbacks(trial), error = function(error) {
    fleet$on_end(number, trial, new_outcome(NULL, error = error_record(error)))
    NULL
  })
}

send_trial <- function(fleet, number, site) {
  key <- as.character(number)
  trial <- fleet$trials[[key]]
  if (length(fleet$sites) > 1 || !trial$may_split) {
    trial$may_split <- site$room == roomiest(fleet$sites)[[1]]$room
    fleet$trials[[key]] <- trial
  }
  session <- trial$context$session
  if (!is.null(session)) session$device <- site$device
  engine_fleet_add(site$handle, engine_order(trial, number))
  site$inside <- c(site$inside, number)
}

take_result <- function(fleet, site, result) {
  did_not_fit <- identical(result$error$kind, "oom") && result$epochs == 0
  if (!did_not_fit || fleet$trials[[as.character(result$number)]]$may_split) {
    return(end_trial(fleet, site, result))
  }
  site$inside <- site$inside[site$inside != result$number]
  fleet$done <- fleet$done - 1
  send_trial(fleet, result$number, least_busy(roomiest(fleet$sites)))
}

end_trial <- function(fleet, site, result, stopped = FALSE) {
  key <- as.character(result$number)
  trial <- fleet$trials[[key]]
  rm(list = key, envir = fleet$trials)
  fleet$inside <- fleet$inside - 1
  site$inside <- site$inside[site$inside != result$number]
  for (line in result$said) say("Model ", whole(result$number), ". ", line)
  if (result$part_rows > 0 && !fleet$has_split) {
    report_split(site$device, trial$sources$training$batch_rows, result$part_rows)
    fleet$has_split <- TRUE
  }
  outcome <- trial_outcome(trial, result, site$device, stopped)
  fleet$on_end(result$number, trial, outcome)
}
