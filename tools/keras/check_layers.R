# Takes every layer to Keras and back, with the cases of layer_cases.R.
#   Rscript check_layers.R write FOLDER [PATTERN]   saves each model, with its inputs and outputs
#   python check_layers.py FOLDER                   compares, and saves it again with other weights
#   Rscript check_layers.R read FOLDER [FIXTURE]    compares, and perhaps records Keras's results
# The fixture is tests/testthat/fixtures/keras-layer-models.rds.
library(minnow)
options(keras.verbose = 0)
arguments <- commandArgs(trailingOnly = TRUE)
in_folder <- \(name, ending = "") file.path(arguments[2], paste0(gsub("/", "-", name), ending))

set.seed(1)
table <- new.env()
script <- sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE), fixed = TRUE)
sys.source(file.path(dirname(script), "layer_cases.R"), table)
cases <- table$cases

require_all_layers <- function() {
  layers <- sub("layer_", "", minnow:::supported_exports("^layer_"))
  absent <- setdiff(layers, c(sub("/.*", "", names(cases)), table$without_case))
  if (length(absent) > 0) stop("layer_cases.R has no case for ", toString(sort(absent)), ".")
}

outputs_of <- function(model, x, training = FALSE) {
  if (length(x) == 1) x <- x[[1]]
  y <- if (training) model(x, training = TRUE) else predict(model, x)
  lapply(if (is.list(y)) unname(y) else list(y), function(one) {
    list(shape = as.list(dim(one)), values = c(aperm(one)))
  })
}

results_of <- function(model, case) {
  c(outputs_of(model, case$x), if (case$training) outputs_of(model, case$x, TRUE))
}

write_case <- function(name, case) {
  inputs <- lapply(case$x, function(x) {
    if (is.character(x)) {
      keras_input(1, dtype = "string")
    } else {
      keras_input(replace(dim(x)[-1], case$open, NA))
    }
  })
  model <- keras_model(inputs, do.call(case$body, inputs))
  # No weight stays at a value that would hide its use, and variances stay positive.
  set_weights(model, lapply(get_weights(model), \(w) round(w + runif(length(w), -0.5, 0.5), 2)))
  save_model(model, in_folder(name, ".keras"), overwrite = TRUE)
  results <- results_of(load_model(in_folder(name, ".keras")), case)
  c(case[c("x", "training", "old", "needs")], list(results = results))
}

read_case <- function(name, case) {
  wanted <- jsonlite::read_json(in_folder(name, "-keras.json"))
  for (ending in c("-keras.keras", if (case$old) "-keras.h5")) {
    model <- load_model(in_folder(name, ending))
    got <- unlist(results_of(model, case))
    if (length(got) != length(unlist(wanted))) stop(ending, " gives another shape")
    error <- max(abs(got - unlist(wanted)) / (1 + abs(unlist(wanted))))
    if (!isTRUE(error < 2e-4)) stop(ending, " is off by ", error)
  }
  config <- utils::unzip(in_folder(name, "-keras.keras"), "config.json", exdir = tempdir())
  as_array <- function(y) aperm(array(signif(unlist(y$values), 6), rev(unlist(y$shape))))
  list(
    config = readLines(config, warn = FALSE), x = case$x, training = case$training,
    weights = lapply(get_weights(model), round, 2), results = lapply(wanted, as_array)
  )
}

# Goes on after a failure, so that one run shows them all.
for_cases <- function(names, run) {
  results <- sapply(names, simplify = FALSE, function(name) {
    tryCatch(run(name, cases[[name]]), error = \(e) message(name, ": ", conditionMessage(e)))
  })
  passed <- Filter(Negate(is.null), results)
  message(length(passed), " of ", length(names), " cases passed.")
  passed
}

if (arguments[1] == "write") {
  if (length(arguments) < 3) require_all_layers()
  names <- grep(c(arguments, "")[3], names(cases), value = TRUE)
  passed <- for_cases(names, write_case)
  jsonlite::write_json(passed, in_folder("cases.json"), digits = NA, auto_unbox = TRUE)
} else {
  names <- readLines(in_folder("returned.txt"))
  passed <- for_cases(names, read_case)
  if (length(arguments) > 2) saveRDS(passed, arguments[3], compress = "xz")
}
quit(status = length(passed) < length(names))
