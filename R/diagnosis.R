#' See what the GPUs are doing
#'
#' `gpu_status()` reads each card through the library behind nvidia-smi, and `watch_gpus()` prints
#' that again and again. A value that a card does not report is `NA`. In a container, process ids
#' may be the host's.
#'
#' @param interval The seconds between readings.
#' @param times The number of readings. By default it goes on until you interrupt it.
#' @return A data frame with a row for each card: its `name`, `description`, nvidia-smi's `index`,
#'   `memory_used`, `memory_free` and `memory_total` in bytes, `load` in percent, `temperature` in
#'   degrees Celsius, `power` in watts, and `processes`, a list of data frames with `pid` and
#'   `bytes`. `watch_gpus()` returns the last one, invisibly.
#' @examples
#' gpu_status()
#' watch_gpus(times = 1)
#' @export
gpu_status <- function() {
  cards <- list_physical_devices("GPU")
  readings <- read_cards(cards)
  known <- as.data.frame(cards)
  status <- known[c("name", "description")]
  status$index <- as.integer(reading_of(readings, "index"))
  for (size in c("memory_used", "memory_free")) {
    status[[size]] <- as_bytes(reading_of(readings, size))
  }
  status$memory_total <- known$memory_total
  for (gauge in c("load", "temperature", "power")) status[[gauge]] <- reading_of(readings, gauge)
  status$processes <- lapply(readings, function(reading) {
    held <- reading$processes
    data.frame(pid = as.integer(names(held)), bytes = as_bytes(unname(held)))
  })
  structure(status, class = c("minnow_gpu_status", "data.frame"))
}

#' @export
print.minnow_gpu_status <- function(x, ...) {
  if (nrow(x) == 0) {
    say("No GPU. `gpu_sitrep()` says why.")
    return(invisible(x))
  }
  shown <- as.data.frame(x)
  if (!is.null(x[["processes"]])) {
    shown$processes <- vapply(x$processes, function(held) {
      listing(format_holders(stats::setNames(held$bytes, held$pid)), 3)
    }, "")
  }
  print(shown, row.names = FALSE, right = FALSE)
  invisible(x)
}

#' @rdname gpu_status
#' @export
watch_gpus <- function(interval = 1, times = Inf) {
  check_number(interval, above = 0)
  if (!identical(times, Inf)) check_whole(times)
  repeat {
    say(format(Sys.time(), "%H:%M:%S"))
    status <- print(gpu_status())
    times <- times - 1
    if (times == 0 || nrow(status) == 0) {
      return(invisible(status))
    }
    Sys.sleep(interval)
  }
}

#' Find out why the GPU is not used
#'
#' Checks each link from minnow's build through the driver and the cards to the kernels and cuBLAS,
#' and stops at the first that is broken, with its remedy. It does not start CUDA in this process.
#'
#' @return A data frame with a row for each link that was checked: `link`, `ok`, `detail` and
#'   `remedy`.
#' @examples
#' gpu_sitrep()
#' @export
gpu_sitrep <- function() {
  forget_failed_surveys()
  state <- engine_cuda_state()
  found <- survey()
  problem <- why_no_card()
  link <- function(link, detail, problem = NULL) {
    data.frame(
      link = link, ok = length(problem) == 0, detail = c(problem, detail)[1],
      remedy = paste(problem[-1], collapse = " ")
    )
  }
  build <- sprintf("CUDA %s, with kernels for %s and PTX.", state$toolkit, state$architectures)
  links <- rbind(
    link("build", build, if (!nzchar(state$toolkit)) problem),
    link(
      "driver", sprintf("It supports CUDA %s.", found$driver %||% "?"),
      if (length(found$problem) > 0) problem
    ),
    link("cards", sprintf("It sees %s.", counted(length(found$cards), "card")), problem)
  )
  links <- links[seq_len(min(which(!links$ok), nrow(links))), ]
  for (card in found$cards) {
    works <- sprintf("%s: its kernels and cuBLAS load.", card$description)
    links <- rbind(links, link(card$name, works, card_problem(card)))
  }
  structure(links, class = c("minnow_sitrep", "data.frame"))
}

card_problem <- function(card) {
  if (engine_cuda_state()$inherited) {
    return(lines_of(engine_try_card(ordinal_of(card))))
  }
  tryCatch(
    check_card_works(usable_devices(card$name)[[1]]),
    minnow_device_error = function(error) error$lines
  )
}

#' @export
print.minnow_sitrep <- function(x, ...) {
  if (!all(c("link", "ok", "detail", "remedy") %in% names(x))) {
    return(NextMethod())
  }
  heads <- paste0(ifelse(x$ok, "ok     ", "BROKEN "), format(x$link), "  ")
  for (i in seq_len(nrow(x))) {
    text <- paste(x$detail[i], x$remedy[i])
    indent <- strrep(" ", nchar(heads[i]))
    width <- getOption("width") - nchar(indent)
    writeLines(strwrap(text, width, initial = heads[i], prefix = indent))
  }
  invisible(x)
}
