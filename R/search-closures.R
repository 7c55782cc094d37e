# What the user's functions depend on. Workers need the global variables among that, and a
# checkpoint needs a mark of all of it.

# Returns the `canonical` form of a value, which is the same in any session, and the `globals`,
# `options` and attached `packages` that the functions within it use. `copied` has the
# fields of lists that they change only in a copy of their own, which `canonical` leaves out.
trace_value <- function(value) {
  trace <- list2env(list(seen = list(), globals = list(), packages = NULL, options = NULL))
  canonical <- canonical_form(value, trace)
  copied <- canonical_form(trace$copied, trace)
  # A checkpoint's marks are fixed by its format, so what is found from here on is no part of them.
  traced <- character()
  while (length(names <- setdiff(trace$indirect, traced)) > 0) {
    traced <- c(traced, names)
    for (name in names) canonical_form(look_up(name, globalenv(), "any", trace), trace)
  }
  c(list(canonical = canonical, copied = copied), mget(c("globals", "packages", "options"), trace))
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
    environment = if (!nzchar(environmentName(value))) canonical_form(fields_in(value), trace),
    language = list(deparse(value), variables_of(value, environment(value), trace)),
    list = lapply(unclass(value), canonical_form, trace),
    externalptr = NULL,
    value
  )
}

# The canonical form of each variable that `code` reads from `frame`, less what it assigns there:
# that is a count or a log, and not a setting.
variables_of <- function(code, frame, trace) {
  if (is.null(frame)) {
    return(NULL)
  }
  uses <- scan_code(code)
  trace$indirect <- union(trace$indirect, indirect_names(uses))
  trace$options <- union(trace$options, uses$options)
  names <- sort(union(uses$read, uses$called), method = "radix")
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
  if (startsWith(home, "package:")) trace$packages <- union(trace$packages, substring(home, 9))
  if (nzchar(home) && !identical(frame, globalenv())) {
    return(NULL)
  }
  getter <- if (name == "...") quote(list(...)) else as.name(name)
  value <- tryCatch(eval(getter, frame), error = function(error) NULL)
  if (identical(frame, globalenv())) trace$globals[name] <- list(value)
  value
}

# The names that code has `read` or `called` before it gives them a value of its own. `assigned` has
# a field for each outer variable that it changes, or "" for the whole. `spelled` has the names
# in calls like get("name"), and `options` those in getOption(). codetools::findGlobals() would miss
# formulas, dots, and a variable that is read and then assigned.
scan_code <- function(code) {
  uses <- list2env(list(read = character(), called = character(), assigned = character()))
  if (is.function(code)) code <- call("function", formals(code), body(code))
  scan_expression(code, character(), uses)
  as.list(uses)
}

# Returns the names that are `bound` afterwards.
scan_expression <- function(code, bound, uses) {
  if (is.name(code)) {
    name <- sub("^\\.\\.[0-9]+$", "...", as.character(code))
    uses$read <- union(uses$read, setdiff(name, c(bound, "")))
  }
  if (!is.call(code)) {
    return(bound)
  }
  scan <- function(parts, known = bound) {
    for (i in seq_along(parts)) known <- scan_expression(parts[[i]], known, uses)
    known
  }
  parts <- as.list(code)
  head <- if (is.name(code[[1]])) as.character(code[[1]]) else ""
  uses$called <- union(uses$called, setdiff(head, c(bound, "")))
  if (head %in% c("get", "get0", "match.fun", "do.call", "getOption") && is_string(parts[2][[1]])) {
    kind <- if (head == "getOption") "options" else "spelled"
    uses[[kind]] <- union(uses[[kind]], parts[[2]])
  }
  switch(head,
    `::` = ,
    `:::` = bound,
    `$` = ,
    `@` = scan(parts[2]),
    `function` = intersect(
      scan(c(as.list(code[[2]]), parts[3]), c(bound, names(code[[2]]))), bound
    ),
    `for` = scan(parts[4], c(scan(parts[3]), as.character(code[[2]]))),
    `if` = intersect(scan(parts[2:3]), scan(parts[-c(1, 3)])),
    `<-` = ,
    `=` = ,
    `<<-` = scan_assignment(code[[2]], head == "<<-", scan(parts[3]), uses),
    scan(if (nzchar(head)) parts[-1] else parts)
  )
}

scan_assignment <- function(target, is_outer, bound, uses) {
  if (is.call(target)) scan_expression(target, bound, uses)
  field <- ""
  root <- target
  while (is.call(root)) {
    field <- if (identical(root[[1]], quote(`$`))) as.character(root[[3]]) else ""
    root <- root[[2]]
  }
  name <- as.character(root)
  if (is_outer || nzchar(field)) uses$assigned <- c(uses$assigned, stats::setNames(field, name))
  if (is_outer) uses$outer <- c(uses$outer, name)
  if (is_outer) bound else union(bound, name)
}
