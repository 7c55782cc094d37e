# Tells the user when the device mostly waits for data, and what to do about it.

# Below this many seconds of waiting, there is nothing to gain.
min_waiting <- 0.25

# A listener for a fit from streamed data. A first epoch that fills the cache is slow however well
# things are set up, so it counts only in the verdict on the whole fit.
starvation_listener <- function(context) {
  sources <- Filter(is_stream_source, context$sources)
  since <- if (!isTRUE(sources[[1]]$cache_bytes > 0)) 0
  told <- FALSE
  new_listener(c("epoch_end", "train_end"), function(event, index, logs, stopping) {
    timing <- engine_timing(context$session$handle)
    span <- if (event == "train_end") timing else timing - (since %||% timing)
    since <<- since %||% timing
    if (!told && span[["data"]] > max(min_waiting, sum(span) / 2)) {
      told <<- TRUE
      message(sprintf(
        "%s waited for data %.0f%% of the time. %s", context$session$device$name,
        100 * span[["data"]] / sum(span), starvation_remedy(sources)
      ))
    }
    NULL
  })
}

is_stream_source <- function(source) !is.null(source$generator) || !is.null(source$images)

starvation_remedy <- function(sources) {
  if (any(vapply(sources, function(source) !is.null(source$limit), NA))) {
    return(paste(
      "This data set runs on R's own thread, between the steps. Map over batches rather than",
      "samples, use `dataset_cache()`, or move the work into the model's layers."
    ))
  }
  if (any(vapply(sources, function(source) is.null(source$images), NA))) {
    return(paste(
      "An R generator runs on R's own thread, between the steps. Make it quicker, or pass arrays",
      "or a data set such as `image_dataset_from_directory()`, whose threads work ahead."
    ))
  }
  needed <- sum(vapply(sources, function(source) {
    source$images$count * image_bytes(source$images)
  }, 0))
  budget <- min(sources[[1]]$cache_bytes, memory_limit(cpu_device()) / 2)
  remedies <- c(
    if (sources[[1]]$rereads && needed > budget) {
      sprintf(
        "keep them all in memory with `options(minnow.image_cache = \"%.0fMB\")`%s",
        ceiling(needed / 2^20) + 1,
        if (needed > memory_limit(cpu_device()) / 2) " and a higher memory limit" else ""
      )
    },
    if (sources[[1]]$settings$workers < allowed_cores() - 1) "raise `workers`",
    if (!is.null(sources[[1]]$images$paths)) "store them as smaller JPEG files on a local disk",
    "move any augmentation into the model, with the `layer_random_*()` functions"
  )
  paste0("Preparing the images is the bottleneck: ", paste(remedies, collapse = ", or "), ".")
}
