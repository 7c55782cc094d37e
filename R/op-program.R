# Traces an R function into a program of the engine's primitives, which CONTRIBUTING.md describes.

# Calls `fn` once, with a traced value for each input. It returns one such value or a list of them.
# The outputs of a program that `keeps_mask` have the mask of its first input.
trace_program <- function(fn, input_count = 1, keeps_mask = FALSE) {
  trace <- new.env(parent = emptyenv())
  trace$instructions <- list()
  inputs <- lapply(seq_len(input_count) - 1, function(i) record(trace, "input", index = i))
  outputs <- do.call(fn, inputs)
  if (is_traced(outputs)) outputs <- list(outputs)
  outputs <- value_numbers(trace, outputs)
  masks <- if (keeps_mask) rep(record(trace, "mask", index = 0)$number, length(outputs))
  compact(list(instructions = trace$instructions, outputs = outputs, masks = masks))
}

new_traced <- function(trace, number) {
  structure(list(trace = trace, number = number), class = "minnow_traced")
}

is_traced <- function(x) inherits(x, "minnow_traced")

# Adds an instruction with the settings in `...`.
record <- function(trace, op, inputs = list(), ...) {
  numbers <- if (length(inputs) > 0) value_numbers(trace, inputs)
  number <- as.double(length(trace$instructions))
  trace$instructions[[number + 1]] <- compact(list(op = op, inputs = numbers, ...))
  new_traced(trace, number)
}

value_numbers <- function(trace, values) {
  vapply(values, USE.NAMES = FALSE, FUN.VALUE = 0, function(value) {
    if (!is_traced(value)) value <- record(trace, "constant", values = traced_number(value))
    value$number
  })
}

# It may be infinite, as in a mask for attention.
traced_number <- function(x) {
  if (!is.numeric(x) || length(x) != 1) abort_argument("x", "a traced value or one number", x)
  as.double(x)
}

# Any of the engine's primitives. Its inputs are traced values or numbers, of which one at least is
# traced, and named arguments are its settings.
primitive <- function(op, ...) {
  arguments <- list(...)
  is_setting <- nzchar(rlang::names2(arguments))
  inputs <- arguments[!is_setting]
  do.call(record, c(list(Find(is_traced, inputs)$trace, op, inputs), arguments[is_setting]))
}

# From axes as keras3 counts them: from 1 with the batch first, or from -1 at the end.
engine_axes <- function(axes) axes - (axes > 0)

arithmetic_primitives <- c(
  "+" = "add", "-" = "subtract", "*" = "multiply", "/" = "divide", "^" = "power"
)

#' @export
Ops.minnow_traced <- function(e1, e2) {
  operator <- .Generic # nolint: object_usage_linter.
  if (!operator %in% names(arithmetic_primitives)) {
    abort_input(sprintf("A traced value has no operator `%s`.", operator))
  }
  if (missing(e2)) {
    return(if (operator == "-") primitive("negative", e1) else e1)
  }
  primitive(arithmetic_primitives[[operator]], e1, e2)
}

# What a layer_*() function ends with if `fn` is all that the layer computes. The layer stores the
# trace and never the function, so it goes into files and to workers as data.
make_program_layer <- function(object, kind, config, dots, fn, keeps_mask = TRUE) {
  config$program <- trace_program(fn, keeps_mask = keeps_mask)
  make_layer(object, kind, config, dots)
}
