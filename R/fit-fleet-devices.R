# The devices of a fleet: one, or several GPUs that take turns on R's thread. While it queues work
# on one, the others compute.

# A site is the engine's fleet on one device, with the numbers of the trials that are `inside`.
new_site <- function(device, handle, room = Inf) {
  mutable_record(device = device, handle = handle, room = room, inside = numeric())
}

# The names of the GPUs if `device` is a list or vector of several, and otherwise one key.
wanted_devices <- function(device) {
  if (inherits(device, "minnow_device") || length(device) < 2) {
    return(wanted_device(device))
  }
  keys <- vapply(as_device_list(device), device_key, "", "device", USE.NAMES = FALSE)
  if (!all(startsWith(keys, "GPU"))) {
    abort_input(
      "Several devices must all be GPUs, since the CPU agrees with them only to rounding.",
      "Give `list_visible_devices(\"GPU\")`, or one device."
    )
  }
  keys
}

open_sites <- function(fleet, device, estimate) {
  keys <- wanted_devices(device)
  load <- NULL
  open <- function(device) {
    room <- if (length(keys) > 1) min(memory_limit(device), free_memory(list(device))) else Inf
    place <- engine_place(device)
    handle <- engine_fleet_open(place, fleet$count, isTRUE(load$general), length(keys) > 1)
    fleet$sites <- c(fleet$sites, new_site(device, handle, room))
  }
  if (length(keys) == 1) {
    # Where there is a choice, a GPU without the memory that the general path needs is passed over.
    return(on_device(keys, function() load <<- estimate(), open))
  }
  gpus <- unique(unlist(lapply(keys, usable_devices), recursive = FALSE))
  for (i in seq_along(gpus)) {
    has_others <- length(fleet$sites) > 0 || i < length(gpus)
    open_unless_lost(gpus[[i]], open, has_others)
    if (length(fleet$sites) >= max(fleet$count, 1)) break
  }
}

# One that has worked in this session and has failed since, as in a search's last rung, is left out.
open_unless_lost <- function(gpu, open, has_others) {
  has_worked <- engine_is_gpu_open(ordinal_of(gpu))
  tryCatch(on_first_gpu(list(gpu), open), minnow_device_error = function(error) {
    if (has_worked && has_others) warn_of_lost_gpu(gpu, error) else stop(error)
  })
}

warn_of_lost_gpu <- function(gpu, error) {
  warn_minnow(sprintf("%s has failed, and the other GPUs go on.", gpu$name), error$lines[1])
}

# For trials that take turns, each of which can then have all the threads.
narrow_site <- function(fleet, site) {
  if (site$device$type == "CPU") {
    close_site(fleet, site)
    site$handle <- engine_fleet_open(engine_place(site$device), 1, FALSE)
    fleet$sites <- list(site)
  }
}

close_site <- function(fleet, site) {
  fleet$done <- fleet$done + engine_fleet_progress(site$handle)
  fleet$sites <- Filter(function(other) !identical(other, site), fleet$sites)
  engine_fleet_close(site$handle)
}

least_busy <- function(sites) {
  if (length(sites) > 1) sites <- sites[order(vapply(sites, function(one) length(one$inside), 0))]
  sites[1][[1]]
}

# Only these may split a batch, which changes the rounding. The others pass such a trial on.
roomiest <- function(sites) {
  rooms <- vapply(sites, `[[`, 0, "room")
  sites[rooms == max(rooms)]
}

# The trials that have ended there. The loss of a GPU ends the call only if no other is left.
collect_site <- function(fleet, site, more_to_come) {
  if (length(fleet$sites) == 1) {
    return(engine_fleet_collect(site$handle, more_to_come))
  }
  tryCatch(engine_fleet_collect(site$handle, more_to_come), minnow_device_error = function(error) {
    lose_site(fleet, site, error)
    list()
  })
}

# Its running trials fail, and those that waited for it go to the others.
lose_site <- function(fleet, site, error) {
  results <- engine_fleet_stop(site$handle)
  close_site(fleet, site)
  for (result in results) {
    if (!result$has_ended) result$error <- result$error %||% error_record(error)
    end_trial(fleet, site, result)
  }
  for (number in site$inside) send_trial(fleet, number, least_busy(fleet$sites))
  warn_of_lost_gpu(site$device, error)
}
