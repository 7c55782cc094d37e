#' Control how much memory is taken
#'
#' These settings can change at any time, and work on `"CPU:0"` too. None of them starts CUDA.
#'
#' With growth on, the default, a call takes memory as it needs it and gives it back when it
#' returns. The CPU keeps up to 16 MiB for the next call. With growth off, the first call reserves
#' the whole limit and the session keeps it. On a GPU without a limit, that is what is free, less a
#' margin of up to 512 MiB.
#'
#' A limit is a hard cap on minnow's buffers. It does not count R's own copy of the data and the
#' model, or the CUDA context. If a callback lowers it, it binds whatever is taken from then on.
#'
#' In a container or a Slurm job on Linux, the CPU's memory is what its cgroup allows. minnow takes
#' no large buffer that the group lacks room for, since the system would end R for it.
#'
#' When memory is short, minnow first streams the data in place of keeping it on the device. Then it
#' runs each batch in parts, which gives the same result to rounding, and says so. Batch
#' normalisation rules that out. Only then does it raise a `minnow_oom_error`, whose
#' `$batch_size_that_fits` is 0 if none does.
#'
#' @param device A [device or its name][list_physical_devices()]. The setters take a list of them
#'   too.
#' @param enable Whether memory grows as it is needed.
#' @param limit A size such as `"512MB"` or `"1.5 GiB"`, where MB means MiB as in nvidia-smi, or a
#'   number of bytes.
#' @param fraction A share of the device's total memory. Giving neither removes the limit.
#' @return The getters return the setting, with `Inf` for no limit. The setters return `NULL`,
#'   invisibly.
#' @seealso [get_memory_info()], [session_config()]
#' @examples
#' for (gpu in list_physical_devices("GPU")) set_memory_growth(gpu, TRUE)
#' set_memory_limit("CPU", "512MB")
#' get_memory_limit("CPU")
#' set_memory_limit("CPU")
#' @export
set_memory_growth <- function(device, enable = TRUE) {
  set_for_devices(device, allow_growth = check_flag(enable))
}

#' @rdname set_memory_growth
#' @export
get_memory_growth <- function(device) memory_growth(find_device(device))

#' @rdname set_memory_growth
#' @export
set_memory_limit <- function(device, limit = NULL, fraction = NULL) {
  if (!is.null(limit) && !is.null(fraction)) abort_input("Give `limit` or `fraction`, not both.")
  set_for_devices(
    device,
    memory_limit = if (is.null(fraction)) check_bytes(limit %||% Inf, "limit"),
    memory_fraction = if (!is.null(fraction)) check_fraction(fraction, "fraction")
  )
}

#' @rdname set_memory_growth
#' @export
get_memory_limit <- function(device) as_bytes(memory_limit(find_device(device)))

# A NULL removes those devices' own values.
set_for_devices <- function(devices, ...) {
  changes <- list(...)
  names <- unique(vapply(find_devices(devices, "device"), `[[`, "", "name"))
  for (name in names(changes)) {
    values <- unclass(the$settings[[name]])
    kept <- values[!names_or_blanks(values) %in% names]
    change <- changes[[name]]
    new <- if (!is.null(change)) stats::setNames(rep(change, length(names)), names)
    change_setting(name, if (length(c(kept, new)) > 0) c(kept, new))
  }
  configure_pools()
}

# The value in a setting under this name, where "" is the one for every device.
value_for <- function(values, name) {
  place <- if (is.null(values)) NA else match(name, names_or_blanks(values))
  if (!is.na(place)) unclass(values)[[place]]
}

memory_growth <- function(device) {
  values <- setting("allow_growth")
  forced_off <- device$type == "GPU" && Sys.getenv("TF_FORCE_GPU_ALLOW_GROWTH") == "false"
  value_for(values, device$name) %||% value_for(values, "") %||% !forced_off
}

memory_limit <- function(device) {
  limits <- setting("memory_limit")
  fractions <- setting("memory_fraction")
  if (is.null(limits) && is.null(fractions)) {
    return(Inf)
  }
  caps <- function(name) {
    c(value_for(limits, name), value_for(fractions, name) * device$memory_total)
  }
  limit <- min(if (length(caps(device$name)) > 0) caps(device$name) else caps(""), Inf)
  floor(limit / the$host_workers)
}

configure_pool <- function(device) {
  the$pools[[device$name]] <- device
  limit <- memory_limit(device)
  # Without a limit, the first worker of a search would reserve the room of all, and the CPU R's.
  grows <- memory_growth(device) || (limit == Inf && (the$host_workers > 1 || device$type == "CPU"))
  engine_configure_pool(ordinal_of(device), grows, limit)
}

# A pool that has been used takes new settings at once, so a reservation goes back at once.
configure_pools <- function() {
  for (device in the$pools) configure_pool(device)
  invisible()
}

#' See what memory is used, and what will be
#'
#' `memory_plan()` says what training will need on the session's device, before it runs. Data that
#' is kept on the device comes on top, but is streamed if there is no room for it.
#'
#' `clear_session()` gives back all memory, the CUDA context included, unless another library
#' still holds that context. cuBLAS may, once a large model has used it. Models keep working.
#'
#' @param device A [device or its name][list_physical_devices()].
#' @param model A compiled model that knows its input shape.
#' @param batch_size The number of samples in each step.
#' @param free_memory Has no effect, since memory is always freed.
#' @return `get_memory_info()` returns a list of sizes in bytes:
#'   * `current`: in use now. Between calls that is 0, so look from a callback.
#'   * `peak`: the most in use since `reset_memory_stats()`.
#'   * `reserved`: `current`, and what is kept for later.
#'   * `limit`: see [set_memory_limit()].
#'   * `context`: what CUDA and cuBLAS hold besides, or `NA` if the driver does not say.
#'
#'   `memory_allocations()` and `memory_plan()` return a data frame of `owner`, `kind` and `bytes`.
#'   The others return `NULL`, invisibly.
#' @examples
#' model <- keras_model_sequential(100) |>
#'   layer_dense(200) |>
#'   compile("adam", "mse")
#' memory_plan(model, batch_size = 64)
#' get_memory_info("CPU")
#' @export
get_memory_info <- function(device) {
  device <- find_device(device)
  use <- engine_memory_use(ordinal_of(device))
  context <- 0
  if (device$type == "GPU" && engine_is_gpu_open(ordinal_of(device))) {
    context <- read_gpus(list(device))[[1]]$processes[whole(Sys.getpid())] - use[["reserved"]]
  }
  lapply(c(use, limit = memory_limit(device), context = unname(context)), as_bytes)
}

#' @rdname get_memory_info
#' @export
reset_memory_stats <- function(device) {
  for (one in as_device_list(device)) engine_reset_peak(ordinal_of(find_device(one, "device")))
  invisible()
}

#' @rdname get_memory_info
#' @export
memory_allocations <- function(device) memory_table(engine_ledger(ordinal_of(find_device(device))))

#' @rdname get_memory_info
#' @export
memory_plan <- function(model, batch_size = 32) {
  state <- model_state(model)
  check_compiled(state)
  check_built(state)
  if (anyNA(unlist(state$trained_shapes %||% fed_shapes(state)))) {
    abort_input(
      "The model's input has an open axis, so its needs depend on the data.",
      "Plan a model with a fixed shape, or fit this one first."
    )
  }
  size_states(state, check_whole(batch_size))
  spec <- model_spec(state, "train")
  key <- wanted_device(NULL)
  plan <- function(gpu) engine_estimate(spec, check_whole(batch_size), gpu)
  if (key == "auto") {
    worthwhile <- plan(NULL)$work >= min_gpu_step && length(list_visible_devices("GPU")) > 0
    key <- if (worthwhile) "GPU" else "CPU:0"
  }
  memory_table(plan(gpu_traits(usable_devices(key)[[1]]))$memory)
}

memory_table <- function(entries) {
  Encoding(entries$owner) <- "UTF-8"
  data.frame(owner = entries$owner, kind = entries$kind, bytes = as_bytes(entries$bytes))
}

#' @rdname get_memory_info
#' @export
clear_session <- function(free_memory = TRUE) {
  engine_clear()
  forget_failed_inventories()
  the$name_counts <- list()
  invisible()
}
