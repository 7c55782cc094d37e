# The constants and functions that a formula uses, as plain data and code that a fit can keep.

# Sorts the names in `calls` into the `variables` that new data must have, and `definitions` that
# are stored. What has a value for each row is data, wherever it was found.
outer_names <- function(calls, columns, scope, rows) {
  is_call <- vapply(calls, is.call, NA)
  uses <- scan_code(as.call(c(quote(list), unname(calls[is_call]))))
  reads <- function(call) if (is.name(call)) as.character(call) else scan_code(call)$read
  read <- unique(as.character(unlist(lapply(calls, reads))))
  outer <- setdiff(read, columns)
  is_data <- vapply(outer, function(name) is_row_data(get0(name, scope), rows), NA)
  uses$read <- outer[!is_data]
  list(variables = setdiff(read, uses$read), definitions = definitions_for(uses, scope, rows))
}

is_row_data <- function(value, rows) !is.function(value) && NROW(value) == rows

# Each is a value, or the code that gives a function. Those that are `visible` from an outer
# definition are not repeated, which also ends a recursion.
definitions_for <- function(uses, scope, rows, visible = list()) {
  values <- lapply(stats::setNames(nm = union(uses$read, uses$called)), function(name) {
    value <- get0(name, scope, if (name %in% uses$read) "any" else "function")
    if (!identical(value, visible[[name]] %||% get0(name, baseenv()))) value
  })
  values <- compact(values)
  visible[names(values)] <- values
  found <- compact(Map(definition_of, values, names(values), rows, list(visible)))
  if (length(found) > 0) found else list()
}

definition_of <- function(value, name, rows, visible) {
  if (is.environment(value)) {
    return(if (!nzchar(environmentName(value))) environment_code(value))
  }
  if (is_row_data(value, rows)) {
    abort_input(
      sprintf("A function in the formula reads %s, which a fit does not keep.", code(name)),
      "Give it columns as arguments, and work out any mean or scale beforehand."
    )
  }
  if (!is.function(value)) {
    if (is.atomic(value) || is.list(value)) value
  } else if (isNamespace(environment(value) %||% .BaseNamespaceEnv)) {
    function_reference(value)
  } else {
    closure_code(utils::removeSource(value), rows, visible)
  }
}

environment_code <- function(value) {
  bquote(base::structure(base::list2env(.(fields_in(value))), class = .(oldClass(value))))
}

# It brings its own variables, since another function may have others by the same names.
closure_code <- function(fn, rows, visible) {
  own <- definitions_for(scan_code(fn), environment(fn), rows, visible)
  assignments <- Map(function(name, value) call("<-", as.name(name), value), names(own), own)
  code <- call("function", formals(fn), body(fn))
  as.call(c(quote(base::local), as.call(c(quote(`{`), unname(assignments), code))))
}

# One that a package makes, as approxfun() does, may call others that it does not export.
function_reference <- function(fn) {
  home <- environment(fn) %||% .BaseNamespaceEnv
  exports <- getNamespaceExports(home)
  name <- Find(function(name) identical(get0(name, home), fn), union(exports, names(home)))
  if (!is.null(name)) {
    call(if (name %in% exports) "::" else ":::", as.name(getNamespaceName(home)), as.name(name))
  }
}

definitions_scope <- function(terms, parent) {
  scope <- new.env(parent = parent)
  for (name in names(terms$definitions)) {
    do.call(delayedAssign, list(name, terms$definitions[[name]], scope, scope))
  }
  scope
}
