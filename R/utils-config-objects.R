# Initializers, losses, callbacks and the like, as plain values.

# Takes a value, a name in `makers`, or one of those functions uncalled. Returns a plain list.
resolve <- function(x, class, makers, arg) {
  if (inherits(x, class)) {
    return(fields_in(x))
  }
  # Making these again for each layer would be a fifth of the time that a model takes to build.
  known <- if (is_string(x)) the$resolved[[class[1]]][[x]]
  if (!is.null(known)) {
    return(known)
  }
  noun <- sub("minnow_", "", class[1], fixed = TRUE)
  # Keras also takes the names of its classes, such as "RootMeanSquaredError".
  bare <- function(name) tolower(gsub("_", "", name, fixed = TRUE))
  place <- if (is_string(x)) match(bare(x), bare(names(makers))) else NA
  if (!is.na(place)) {
    made <- fields_in(makers[[place]]())
    the$resolved[[class[1]]][x] <- list(made)
    return(made)
  }
  if (is.function(x) && any(vapply(makers, identical, NA, x))) {
    return(fields_in(x()))
  }
  if (is.function(x) && !is.object(x)) abort_r_function(arg, noun)
  abort_argument(
    arg, sprintf("the name or the result of one of the `%s_*()` functions", noun), x,
    paste0("The names are ", listing(quoted(unique(names(makers))), Inf), ".")
  )
}

abort_r_function <- function(arg, noun) {
  abort_input(
    sprintf("`%s` can't be an R function of your own.", arg),
    sprintf("Use one of the `%s_*()` functions.", noun)
  )
}

# Settings are plain lists without NULLs, so that they are the same after a trip through a file.
compact <- function(x) {
  kept <- rep_len(TRUE, length(x))
  for (i in seq_along(x)) if (is.null(x[[i]])) kept[i] <- FALSE
  x[kept]
}

# In JSON this is {}, where list() is [].
empty_named_list <- stats::setNames(list(), character())

settings <- function(class, ...) structure(compact(list(...)), class = c(class, "minnow_settings"))

#' @export
print.minnow_settings <- function(x, ...) {
  shown <- vapply(fields_in(x), function(value) toString(format(value)), "")
  noun <- sub("minnow_", "", class(x)[1], fixed = TRUE)
  say("<", noun, ": ", paste(names(shown), "=", shown, collapse = ", "), ">")
  invisible(x)
}

# For values that scripts join with c(), as in `c("accuracy", metric_auc())`, which would take a
# list apart. A loss or a metric is also a function, with the fields as its environment.
sealed <- function(class, fields) {
  template <- switch(class[1], minnow_loss = loss_template, minnow_metric = metric_template)
  value <- list2env(compact(fields), parent = if (is.null(template)) emptyenv() else topenv())
  lockEnvironment(value, bindings = TRUE)
  if (is.null(template)) {
    return(structure(value, class = class))
  }
  # unique() tells functions apart by their attributes, and not by their environments.
  structure(as.function.default(as.list(template), envir = value), class = class, of = value)
}

# A list or an environment.
fields_holder <- function(x) {
  if (!is.function(x)) {
    x
  } else if (inherits(x, c("minnow_loss", "minnow_metric"))) {
    environment(x)
  } else if (inherits(x, "minnow_schedule")) {
    body(x)[[2]]
  } else {
    x
  }
}

fields_in <- function(x) {
  x <- fields_holder(x)
  if (is.environment(x)) as.list.environment(x, sorted = TRUE) else unclass(x)
}
