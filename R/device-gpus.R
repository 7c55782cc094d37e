# What is known of the GPUs, found out without starting CUDA here: that would spoil later forks.

# The `gpus` as devices, the `driver`'s CUDA version and `path`, and any `problem` with it.
gpu_inventory <- function() {
  state <- engine_cuda_state()
  variables <- Sys.getenv(c("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"), NA)
  settled <- state$started || state$inherited
  if (settled) warn_if_too_late(variables[[1]], state$visible_devices)
  if (state$inherited && !is.null(the$gpu_inventories$started)) {
    return(the$gpu_inventories$started)
  }
  key <- if (state$started) "started" else toString(quoted(variables))
  the$gpu_inventories[[key]] <- the$gpu_inventories[[key]] %||% query_gpus(state)
  the$gpu_inventories[[key]]
}

# The cause may have been put right since.
forget_failed_inventories <- function() {
  the$gpu_inventories <- Filter(function(found) length(found$problem) == 0, the$gpu_inventories)
}

warn_if_too_late <- function(wanted, in_force) {
  if (!identical(wanted, in_force) && first_time(paste("CUDA_VISIBLE_DEVICES", wanted))) {
    warn_minnow(
      "CUDA_VISIBLE_DEVICES has changed since CUDA started in this session, so it has no effect.",
      "Use `set_visible_devices()`, which works at any time."
    )
  }
}

query_gpus <- function(state) {
  # Without kernels or a driver, the engine fails before it can start anything.
  harmless <- !nzchar(state$toolkit) || !engine_has_driver()
  found <- tryCatch(
    if (harmless) engine_list_gpus() else ask_engine("engine_list_gpus"),
    minnow_device_error = function(error) list(problem = paste(error$lines, collapse = "\n"))
  )
  as_device <- function(gpu, ordinal) do.call(new_device, c(list("GPU", ordinal), gpu))
  gpus <- Map(as_device, found$gpus, seq_along(found$gpus) - 1)
  list(
    gpus = gpus, shared_bytes = found$shared_bytes, driver = found$driver, path = found$path,
    problem = lines_of(found$problem)
  )
}

# What engine_estimate() needs to know of a device. The shared memory of a block of threads decides
# whether a model takes the fused kernel.
gpu_traits <- function(device) {
  if (device$type == "GPU") {
    list(
      shared_bytes = gpu_inventory()$shared_bytes[ordinal_of(device) + 1],
      capability = round(10 * device$compute_capability), limit = memory_limit(device),
      cublas = wants_cublas()
    )
  }
}

# For an estimate that comes before the choice of device.
modest_gpu <- list(shared_bytes = 48 * 2^10, capability = 50, limit = Inf, cublas = TRUE)

in_container <- function() {
  any(file.exists(c("/.dockerenv", "/run/.containerenv"))) ||
    any(nzchar(Sys.getenv(c("container", "KUBERNETES_SERVICE_HOST", "NVIDIA_VISIBLE_DEVICES"))))
}

# The problem and its remedy, or NULL if there is a GPU.
why_no_gpu <- function() {
  found <- gpu_inventory()
  if (length(found$gpus) > 0) {
    return(NULL)
  }
  state <- engine_cuda_state()
  hiding <- if (state$started) state$visible_devices else Sys.getenv("CUDA_VISIBLE_DEVICES", NA)
  driver_works <- length(found$problem) == 0
  if (driver_works && !is.na(hiding)) {
    return(c(
      sprintf("CUDA_VISIBLE_DEVICES is %s, which leaves no GPU visible.", quoted(hiding)),
      "Unset it, or set it to numbers from `nvidia-smi`, before the first use of a GPU."
    ))
  }
  problem <- if (driver_works) {
    c("The NVIDIA driver sees no GPU.", "Check with `nvidia-smi`.")
  } else {
    found$problem
  }
  shut_out <- nzchar(state$toolkit) && (driver_works || !engine_has_driver()) && in_container()
  c(problem, if (shut_out) {
    "This is a container, which must be given the GPU, as with `docker run --gpus all`."
  })
}

# For each GPU, its `values` and the bytes of its `processes`, named by their ids.
read_gpus <- function(gpus) {
  if (length(gpus) == 0) {
    return(list())
  }
  readings <- ask_engine("engine_read_gpus", vapply(gpus, `[[`, "", "uuid"))
  lapply(readings, lapply, function(values) replace(values, is.nan(values), NA))
}

reading_of <- function(readings, name) vapply(readings, function(one) one$values[[name]], 0)
