# What the user's functions depend on. Workers need the global variables among that, and a
# checkpoint needs a mark of all of it.

# Returns the `canonical` form of a value, which is the same in any session, and the `globals`,
# attached `packages` and names of `options`, `envvars` and `spelled` variables that the functions
# within it use. `copied` has what a checkpoint's format keeps out of `canonical`: the fields of
# lists that they change only in a copy of their own, R6 classes, and the functions that are not
# among the scan's `marked`.
trace_value <- function(value) {
  trace <- mutable_record(
    seen = list(), globals = list(), packages = NULL, indirect = NULL, copied = NULL,
    options = NULL, envvars = NULL, spelled = NULL
  )
  canonical <- canonical_form(value, trace)
  copied <- NULL
  while (length(copied) < length(trace$copied)) {
    added <- trace$copied[seq_along(trace$copied) > length(copied)]
    copied <- c(copied, canonical_form(added, trace))
  }
  # A checkpoint's marks are fixed by its format, so what is found from here on is no part of them.
  traced <- character()
  while (length(names <- setdiff(trace$indirect, traced)) > 0) {
    traced <- c(traced, names)
    for (name in names) canonical_form(look_up(name, globalenv(), "any", trace), trace)
  }
  used <- mget(c("globals", "packages", "options", "envvars", "spelled"), trace)
  c(list(canonical = canonical, copied = copied), used)
}

# The names that code reaches without having them as symbols: in a string, or as S3 methods.
indirect_names <- function(uses) {
  dotted <- grep(".", names(globalenv()), fixed = TRUE, value = TRUE)
  is_method <- function(name) {
    any(startsWith(name, paste0(uses$called, "."))) && is.function(globalenv()[[name]])
  }
  c(uses$spelled, Filter(is_method, dotted))
}

canonical_form <- function(value, trace) {
  if (inherits(value, "minnow_layer")) {
    fields <- c("kind", "config", "trainable", "weights", "preprocess", "compiled")
    return(lapply(parts_of(state_of(value)), function(part) {
      kept <- mget(fields, part, ifnotfound = list(NULL))
      kept$compiled <- kept$compiled[c("optimizer", "heads")]
      canonical_form(kept, trace)
    }))
  }
  if (is.function(value)) value <- fields_holder(value)
  # Our own code changes from one release to the next, but its names do not.
  if (is.function(value) && identical(environment(value), topenv())) {
    exports <- sort(getNamespaceExports(topenv()), method = "radix")
    return(exports[position_of(value, mget(exports, topenv(), inherits = TRUE))])
  }
  if (is.function(value) || is.environment(value)) {
    place <- position_of(value, trace$seen)
    if (!is.na(place)) {
      return(place)
    }
    trace$seen <- c(trace$seen, list(value))
  }
  switch(typeof(value),
    closure = list(
      deparse(value, 500, control = c("keepInteger", "keepNA", "digits17")),
      if (!isNamespace(environment(value))) variables_of(value, environment(value), trace)
    ),
    environment = environment_form(value, trace),
    language = list(deparse(value), variables_of(value, environment(value), trace)),
    list = lapply(unclass(value), canonical_form, trace),
    externalptr = NULL,
    value
  )
}

environment_form <- function(value, trace) {
  if (inherits(value, "R6ClassGenerator")) {
    parent <- structure(call("~", value$inherit), .Environment = value$parent_env)
    trace$copied <- c(trace$copied, list(class_from_r6(value), parent))
  }
  if (!nzchar(environmentName(value))) canonical_form(fields_in(value), trace)
}

# The canonical form of each variable that `code` reads from `frame`, less what it assigns there:
# that is a count or a log, and not a setting.
variables_of <- function(code, frame, trace) {
  if (is.null(frame)) {
    return(NULL)
  }
  uses <- scan_code(code)
  trace$indirect <- union(trace$indirect, indirect_names(uses))
  for (kind in unique(readers_by_name)) trace[[kind]] <- union(trace[[kind]], uses[[kind]])
  names <- sort(union(uses$read, uses$marked), method = "radix")
  others <- lapply(setdiff(uses$called, names), look_up, frame, "function", trace)
  trace$copied <- c(trace$copied, compact(others))
  compact(lapply(stats::setNames(nm = names), function(name) {
    value <- look_up(name, frame, if (name %in% uses$read) "any" else "function", trace)
    fields <- uses$assigned[names(uses$assigned) == name]
    if ("" %in% fields) {
      return(NULL)
    }
    if (is.list(value) && !name %in% uses$outer) {
      trace$copied <- c(trace$copied, .subset(value, fields))
    }
    if (length(fields) > 0 && (is.list(value) || is.environment(value))) {
      value <- fields_in(value)[setdiff(names(fields_in(value)), fields)]
    }
    canonical_form(value, trace)
  }))
}

# The environment in which `name` is found from `frame`, or the empty one.
home_of <- function(name, frame, mode) {
  while (!identical(frame, emptyenv())) {
    if (isTRUE(try(exists(name, frame, mode = mode, inherits = FALSE), silent = TRUE))) break
    frame <- parent.env(frame)
  }
  frame
}

# NULL for a name that is unknown, or belongs to a package.
look_up <- function(name, frame, mode, trace) {
  frame <- home_of(name, frame, mode)
  home <- environmentName(frame)
  if (startsWith(home, "package:")) {
    trace$packages <- union(trace$packages, substring(home, 9))
    # A worker may have attached the packages that share this name in another order.
    if (exists(name, parent.env(frame), mode = mode)) trace$globals[name] <- list(frame[[name]])
  }
  if (nzchar(home) && !identical(frame, globalenv())) {
    return(NULL)
  }
  getter <- if (name == "...") quote(list(...)) else as.name(name)
  value <- tryCatch(eval(getter, frame), error = function(error) NULL)
  if (identical(frame, globalenv())) trace$globals[name] <- list(value)
  value
}
