# A table's fit in a model file. It is a tree of plain values, whose numbers share one tensor and
# whose networks are described as in a file of their own.

save_fit <- function(fit, filepath, overwrite) {
  if (!is.null(filepath) && is_keras_path(check_model_path(filepath))) {
    abort_file("Keras has no format for a fit from `minnow()`.", "Use a .safetensors file.")
  }
  path <- if (!is.null(filepath)) check_destination(filepath, overwrite, weights_only = FALSE)
  bytes <- write_safetensors(describe_fit(fit), path)
  if (is.null(path)) bytes else invisible(fit)
}

describe_fit <- function(fit) {
  numbers <- models <- list()
  count <- 0
  node_of <- function(x) {
    if (inherits(x, "minnow_model")) {
      models[[length(models) + 1]] <<- describe_model(state_of(x))
      return(list(type = "model", index = length(models)))
    }
    if (is.language(x)) {
      return(list(type = "language", text = language_text(x)))
    }
    node <- list(type = typeof(x))
    if (is.list(x)) {
      node$items <- lapply(unname(unclass(x)), node_of)
    } else if (is.character(x)) {
      node$values <- as.vector(unclass(x))
    } else if (node$type %in% number_types) {
      node[c("start", "length")] <- list(count, length(x))
      numbers[[length(numbers) + 1]] <<- writeBin(as.double(unclass(x)), raw(), endian = "little")
      count <<- count + length(x)
    } else if (!is.null(x)) {
      abort_fit_code(describe(x))
    }
    if (!is.null(attributes(x))) node$attributes <- lapply(attributes(x), node_of)
    node
  }
  fit$call <- storable_arguments(fit$call)
  root <- node_of(fit)
  check_storable_text(root)
  tensors <- lapply(seq_along(models), function(i) {
    tensors <- models[[i]]$tensors
    stats::setNames(tensors, sprintf("models/%d/%s", i, names(tensors)))
  })
  list(
    description = list(
      content = "fit", fit = root, numbers = count, models = lapply(models, `[[`, "description")
    ),
    tensors = c(
      list(numbers = list(shape = count, values = unlist(numbers), dtype = "F64")),
      unlist(tensors, recursive = FALSE)
    )
  )
}

number_types <- c("logical", "integer", "double")

abort_fit_code <- function(what) {
  abort_file(
    sprintf("This fit's formula uses %s, and a model file holds no code.", what),
    "Make that term a column of the data, or store the fit with `saveRDS()`."
  )
}

build_fit <- function(description, tensor) {
  count <- check_whole(description$numbers)
  numbers <- readBin(tensor("numbers", count, "F64"), "double", count, endian = "little")
  models <- lapply(seq_along(description$models), function(i) {
    own <- function(name, shape) tensor(sprintf("models/%d/%s", i, name), shape)
    handle_of(build_model(description$models[[i]], own, compile = TRUE))
  })
  unread <- count
  value_of_node <- function(node) {
    value <- switch(check_choice(node$type, node_types),
      `NULL` = NULL,
      model = models[[check_whole(node$index)]],
      language = language_of(node$text),
      list = lapply(node$items, value_of_node),
      character = as_strings(node$values),
      {
        size <- check_whole(node$length, min = 0)
        if (count - unread != node$start || size > unread) stop("Its numbers are out of place.")
        unread <<- unread - size
        as.vector(numbers[node$start + seq_len(size)], node$type)
      }
    )
    if (!is.null(node$attributes)) attributes(value) <- lapply(node$attributes, value_of_node)
    value
  }
  fit <- value_of_node(description$fit)
  if (!is.list(fit) || !identical(class(fit), "minnow_fit")) stop("It holds no fit.")
  # Anything else could give a known function's name to another function.
  for (definition in Filter(is.language, as.list(fit$terms$definitions))) {
    if (!is_known_function(definition) || !is.call(definition)) stop("It holds code.")
  }
  fit$call <- as.call(c(quote(minnow), fit$call))
  fit
}

node_types <- c("NULL", "model", "language", "list", "character", number_types)

# Predicting evaluates a formula's terms, so those of a file may call only these functions, none of
# which calls another that it is given.
formula_functions <- c(
  "~", "(", "+", "-", "*", "/", "^", "%%", "%/%", ":", "==", "!=", "<", "<=", ">", ">=", "!", "&",
  "|", "%in%", "[", "c", "list", "I", "offset", "cbind", "Surv", "abs", "sign", "sqrt", "exp",
  "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tan", "tanh", "asin", "asinh", "atan",
  "floor", "ceiling", "round", "trunc", "pmin", "pmax", "ifelse", "is.na", "plogis", "qlogis",
  "scale", "poly", "ns", "bs", "cut", "factor", "ordered", "relevel", "interaction", "as.factor",
  "as.ordered", "as.numeric", "as.double", "as.integer", "as.logical", "as.character", "as.Date",
  "as.POSIXct", "difftime", "months", "weekdays", "nchar", "substr", "tolower", "toupper", "trimws",
  "paste", "paste0", "binomial", "gaussian", "poisson", "Gamma", "family_tweedie",
  "family_quantile", "integer"
)

is_known_function <- function(name) {
  sub("^(base|stats|splines|survival|minnow)::", "", term_label(name)) %in% formula_functions
}

# The first other function that `x` calls, or NULL. A long formula is too deep for recursion.
foreign_function <- function(x) {
  calls <- Filter(is.call, list(x))
  while (length(calls) > 0) {
    heads <- lapply(calls, function(x) if (identical(x[[1]], quote(`::`))) x else x[[1]])
    foreign <- Find(Negate(is_known_function), heads)
    if (!is.null(foreign)) {
      return(term_label(foreign))
    }
    calls <- Filter(is.call, unlist(lapply(calls, function(call) as.list(call)[-1]), FALSE))
  }
}

storable_arguments <- function(call) {
  lapply(as.list(call)[-1], function(x) if (is.null(foreign_function(x))) x else not_stored)
}

language_text <- function(x) {
  options <- c("keepNA", "keepInteger", "niceNames", "digits17")
  text <- paste(deparse(x, 500L, backtick = TRUE, control = options), collapse = "\n")
  foreign <- foreign_function(str2lang(text))
  if (!is.null(foreign)) abort_fit_code(code(paste0(foreign, "()")))
  text
}

language_of <- function(text) {
  x <- str2lang(check_string(text))
  foreign <- foreign_function(x)
  if (!is.null(foreign)) stop(sprintf("It would call `%s()`, which a model file may not.", foreign))
  x
}
