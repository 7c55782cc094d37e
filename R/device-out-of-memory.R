# What the user is told when memory runs short.

report_split <- function(device, rows, part_rows) {
  message(sprintf(
    "A batch of %s does not fit on %s, so it runs in parts of %s. %s",
    counted(rows, "row"), device$name, whole(part_rows), "The result is the same to rounding."
  ))
}

# Runs `code`, which ends the context, and adds the way out to an out-of-memory error. By then the
# call's memory has gone back, so what is left can be measured.
explain_memory <- function(context, code) {
  tryCatch(code, minnow_oom_error = function(error) abort_out_of_memory(context, error))
}

abort_out_of_memory <- function(context, error) {
  device <- context$session$device
  # One that has been explained came from a callback's own call.
  if (is.null(device) || !is.null(error$batch_size_that_fits)) stop(error)
  fits <- largest_batch(context, device)
  remedy <- if (is.na(fits) && memory_growth(device)) {
    "The batch is not the cause: free some memory, or use less data at a time."
  } else if (is.na(fits)) {
    "The batch is not the cause: lower the limit, turn growth on, or free some of the device."
  } else if (fits > 0) {
    streams <- is_stream_source(context$sources[[1]])
    paste0("A `batch_size` of ", whole(fits), " fits.", if (streams) " Set it where `x` is made.")
  } else {
    "No batch size fits: use a smaller model, more memory or another device."
  }
  abort_minnow(
    "oom", error$lines[1], c(error$lines[-1], other_holders(device), cgroup_note(device), remedy),
    batch_size_that_fits = max(fits, 0, na.rm = TRUE)
  )
}

# NA if something else was refused, such as a reservation.
largest_batch <- function(context, device) {
  room <- tryCatch(engine_memory_room(ordinal_of(device)), minnow_error = function(error) 0)
  spec <- model_spec(context$model, context$mode, context$sources[[1]]$shapes)
  host_room <- if (device$type == "CPU") free_host_memory() else Inf
  fits <- function(rows) {
    memory <- tryCatch(
      engine_estimate(spec, rows, gpu_traits(device))$memory,
      minnow_oom_error = function(error) list(bytes = Inf)
    )
    sum(memory$bytes) <= room && host_bytes(memory, context$sources[[1]], rows) <= host_room
  }
  low <- 0
  high <- context$load$rows
  # Where the device can't say what room it has, all that is known is that this size failed.
  if (fits(high)) high <- if (min(room, host_room) > 2^62) high %/% 2 else return(NA)
  while (low < high) {
    middle <- ceiling((low + high) / 2)
    if (fits(middle)) low <- middle else high <- middle - 1
  }
  low
}

# Threads, and whatever R does meanwhile, need some too.
free_host_memory <- function() {
  gc()
  0.8 * engine_host_room()
}

# Besides the plan, the host holds R's copies of the model, and the batches that load ahead.
host_bytes <- function(memory, source, rows) {
  copies <- sum(memory$bytes[memory$kind %in% c("weights", "gradients", "optimizer")])
  batches <- if (!is.null(source$images)) 4 * rows * 4 * prod(source$images$shape)
  sum(memory$bytes, copies, batches)
}

cgroup_note <- function(device) {
  if (device$type == "CPU" && engine_has_cgroup_limit()) {
    sprintf(
      "The container or job that R runs in has %s in all.", format(as_bytes(device$memory_total))
    )
  }
}

other_holders <- function(device) {
  held <- if (device$type == "GPU") read_gpus(list(device))[[1]]$processes
  held <- sort(held[names(held) != whole(Sys.getpid())], decreasing = TRUE, na.last = TRUE)
  if (length(held) > 0) paste0("Processes on the GPU hold: ", listing(format_holders(held)), ".")
}

format_holders <- function(held) sprintf("%s (pid %s)", format(as_bytes(held)), names(held))
