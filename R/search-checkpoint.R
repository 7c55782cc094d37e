# The folder in which a search keeps the trials that have ended. See dev/stored-formats.md.

# Only halving needs format 2, whose trials a reader of format 1 would take to have ended.
checkpoint_formats <- c(plain = 1, halving = 2)

flush_seconds <- 1

new_checkpoint <- function(folder, format, marks, settings) {
  mutable_record(
    folder = folder, format = format, marks = marks, settings = settings,
    # The records that are not in a file yet, by rung, and when the last file was written.
    waiting = list(), written = now(),
    # From the search that has used the folder before.
    seed = NULL, device = NULL, omits_penalty = NULL
  )
}

# NULL without a `folder`. A `space` stands for the candidates, which follow from the seed.
open_checkpoint <- function(folder, task, folds, space, halving) {
  if (is.null(check_string(folder, null = TRUE, arg = "checkpoint"))) {
    return(NULL)
  }
  used <- trace_value(task[c("build", "preprocess")])
  parts <- list(
    data = task[c("x", "y", "sample_weight", "class_weight")], folds = folds,
    grid = space %||% task$candidates, build = task$build, preprocess = task$preprocess,
    arguments = task[c("options", "callbacks", "keep")],
    variables = used$copied, halving = halving
  )
  format <- checkpoint_formats[[if (is.null(halving)) "plain" else "halving"]]
  marks <- vapply(parts, fingerprint, "")
  checkpoint <- new_checkpoint(path.expand(folder), format, marks, setting_marks(used))
  if (file.exists(header_path(checkpoint))) read_header(checkpoint)
  checkpoint
}

# A mark for each value that the user's code asks for by name, under the call that gives it.
setting_marks <- function(used) {
  marks <- function(reader, names, read) {
    values <- stats::setNames(lapply(names, read), sprintf("%s(\"%s\")", reader, names))
    vapply(values, fingerprint, "")
  }
  c(
    marks("getOption", used$options, getOption), marks("Sys.getenv", used$envvars, Sys.getenv),
    marks("get", used$spelled, function(name) used$globals[[name]])
  )
}

# Not an error, since a job's number or the verbosity may rightly differ from one run to the next.
warn_of_changed_settings <- function(current, former) {
  shared <- intersect(names(current), names(former))
  changed <- shared[current[shared] != former[shared]]
  if (length(changed) > 0) {
    warn_minnow(
      sprintf(
        "The checkpoint's trials were trained with another value of %s.", listing(code(changed))
      ),
      another_folder
    )
  }
}

header_path <- function(checkpoint) file.path(checkpoint$folder, "search.rds")

rung_suffix <- function(rung) if (rung > 1) paste0("-rung-", rung) else ""

trial_paths <- function(checkpoint, suffix) {
  dir(checkpoint$folder, paste0("^trials-[0-9]+", suffix, "\\.rds$"), full.names = TRUE)
}

read_or_null <- function(path) {
  tryCatch(readRDS(path), error = function(e) NULL, warning = function(w) NULL)
}

read_header <- function(checkpoint) {
  header <- read_or_null(header_path(checkpoint))
  if (!is.list(header) || !is_number(header$format)) {
    abort_file(
      sprintf("'%s' is not a search's checkpoint.", header_path(checkpoint)), another_folder
    )
  }
  if (header$format > max(checkpoint_formats)) {
    abort_file("This checkpoint was made by a newer version of minnow.", "Update minnow to use it.")
  }
  # The first release had no mark of the `variables` or of `halving`.
  marks <- c(header$marks, checkpoint$marks["variables"], halving = fingerprint(NULL))
  same <- mapply(identical, checkpoint$marks, marks[names(checkpoint$marks)])
  if (!all(same)) refuse_checkpoint(checkpoint, names(checkpoint$marks)[!same])
  warn_of_changed_settings(checkpoint$settings, header$settings)
  checkpoint$omits_penalty <- isTRUE(header$omits_penalty)
  checkpoint$seed <- header$seed
  checkpoint$device <- header$device
}

# A checkpoint without `omits_penalty` is also from before metrics were settled by their output.
warn_of_former_metrics <- function(model) {
  asked <- metrics_of(model$compiled$heads)
  settled <- metrics_of(settled_heads(model))
  for (i in seq_along(asked)) {
    config <- settled[[i]]$config
    if (!identical(config$class_id, asked[[i]]$config$class_id) ||
      config$kind == "label_accuracy" || !is.null(config[["activation"]])) {
      warn_minnow(
        sprintf(
          "This checkpoint has '%s' as an earlier minnow defined it, so new trials don't compare.",
          asked[[i]]$name
        ),
        another_folder
      )
    }
  }
}

another_folder <- "Give `checkpoint` another folder, or delete this one to start again."

refuse_checkpoint <- function(checkpoint, what) {
  abort_file(
    sprintf(
      "The checkpoint in '%s' is of a search that differs in: %s.", checkpoint$folder,
      toString(what)
    ),
    another_folder
  )
}

start_checkpoint_folder <- function(checkpoint, task) {
  if (is.null(checkpoint) || !is.null(checkpoint$seed)) {
    return()
  }
  if (length(trial_paths(checkpoint, "(-rung-[0-9]+)?")) > 0) {
    abort_file(sprintf("'%s' has trials, but no search.rds.", checkpoint$folder), another_folder)
  }
  dir.create(checkpoint$folder, showWarnings = FALSE, recursive = TRUE)
  write_value(header_path(checkpoint), list(
    format = checkpoint$format, marks = checkpoint$marks, seed = task$seed,
    device = substr(task$device[1], 1, 3), omits_penalty = TRUE, settings = checkpoint$settings
  ))
}

write_value <- function(path, value) {
  engine_write_file(enc2native(path), list(serialize(value, NULL)))
}

# A list with each trial's record of that rung, or NULL.
read_checkpoint <- function(checkpoint, count, rung) {
  records <- vector("list", count)
  for (path in if (!is.null(checkpoint)) trial_paths(checkpoint, rung_suffix(rung))) {
    stored <- read_or_null(path)
    if (is.list(stored) && length(stored) > 0 && all(names(stored) %in% whole(seq_len(count)))) {
      records[as.integer(names(stored))] <- stored
    } else {
      warn_minnow(sprintf("'%s' can't be read, so its trials are trained again.", path))
    }
  }
  records
}

add_to_checkpoint <- function(checkpoint, trial, record, rung) {
  if (!is.null(checkpoint)) {
    checkpoint$waiting[[as.character(rung)]][sprintf("%.0f", trial)] <- list(record)
  }
}

# A full disk must not end the search, so trials that can't be written wait for the next try.
flush_checkpoint <- function(checkpoint, when_due = FALSE) {
  if (length(checkpoint$waiting) == 0 || (when_due && now() - checkpoint$written < flush_seconds)) {
    return()
  }
  tryCatch(
    suspendInterrupts(for (rung in names(checkpoint$waiting)) {
      records <- checkpoint$waiting[[rung]]
      name <- paste0("trials-", names(records)[1], rung_suffix(as.integer(rung)), ".rds")
      write_value(file.path(checkpoint$folder, name), records)
      checkpoint$waiting[[rung]] <- NULL
    }),
    minnow_file_error = function(error) {
      warn_minnow("The checkpoint can't be written.", error$lines[1])
    }
  )
  checkpoint$written <- now()
}

# Version 2 has one form for a vector, however R holds it. Its first bytes are R's own version.
fingerprint <- function(value) {
  bytes <- serialize(trace_value(value)$canonical, NULL, version = 2)
  bytes[1:14] <- as.raw(0)
  sprintf("%.0f-%.0f", length(bytes), engine_crc32(0, bytes))
}
