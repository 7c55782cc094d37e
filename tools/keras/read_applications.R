# Holds the applications against the files of write_applications.py.
#   Rscript read_applications.R FOLDER [CASE]...
library(minnow)
folder <- commandArgs(trailingOnly = TRUE)[1]
cases <- commandArgs(trailingOnly = TRUE)[-1]
if (length(cases) == 0) cases <- sub(".json", "", list.files(folder, "\\.json$"), fixed = TRUE)
stopifnot(length(cases) > 0)

check_case <- function(case) {
  path <- function(ending) file.path(folder, paste0(case, ending))
  wanted <- jsonlite::read_json(path(".json"), simplifyVector = TRUE)
  # Against how much the two images differ, since a deep network can lose its input.
  contrast <- max(abs(diff(matrix(wanted$outputs, 2))))
  errors <- vapply(c(".h5", ".weights.h5"), function(ending) {
    clear_session()
    model <- do.call(wanted$maker, c(wanted$arguments, weights = path(ending)))
    names <- vapply(model$layers, function(layer) layer$name, "")
    stopifnot(identical(names, wanted$layers), model$name == wanted$name)
    outputs <- predict(model, application_preprocess_inputs(model, wanted$pixels), verbose = 0)
    max(abs(outputs - wanted$outputs)) / contrast
  }, 0)
  cat(sprintf("%s: off by %.1e from .h5, and %.1e from .weights.h5\n", case, errors[1], errors[2]))
  all(errors < 1e-3)
}
quit(status = !all(vapply(cases, check_case, NA)))
