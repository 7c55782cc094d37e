# Makes a user's function independent of this session's workspace, for a model that keeps it.

# Each function or formula within `value` gets an environment of its own, in front of the one that
# it had, with what it takes from the workspace and from attached packages.
with_own_globals <- function(value, copies = utils::hashtab("address")) {
  if (typeof(value) == "list") {
    parts <- lapply(unclass(value), with_own_globals, copies)
    if (identical(unname(parts), unname(c(unclass(value))))) {
      return(value)
    }
    attributes(parts) <- attributes(value)
    return(parts)
  }
  if (can_adapt(value)) {
    # The next fold may adapt it again.
    return(copies[[value]] <- copies[[value]] %||% unserialize(serialize(value, NULL)))
  }
  if (!may_read_globals(value)) {
    return(value)
  }
  if (is.null(copies[[value]])) {
    copy <- value
    own <- environment(copy) <- new.env(parent = environment(value))
    copies[[value]] <- copy
    uses <- scan_code(unclass(value))
    values <- c(uses$read, uses$spelled)
    counters <- names(uses$assigned)[uses$assigned == ""]
    for (name in setdiff(c(values, uses$called, indirect_names(uses)), c("...", counters))) {
      copy_global(name, if (name %in% values) "any" else "function", own, copies)
    }
    if (length(own) == 0) copies[[value]] <- value
  }
  copies[[value]]
}

can_adapt <- function(value) {
  inherits(value, "minnow_layer") && !is.null(layer_type(state_of(value)$kind)$adapt)
}

# A package's own functions need nothing, but one that it makes can wrap the user's.
may_read_globals <- function(value) {
  scope <- if (typeof(value) %in% c("closure", "language") && !isS4(value)) environment(value)
  !is.null(scope) && !isNamespace(scope) && !inherits(value, "minnow_layer")
}

copy_global <- function(name, mode, own, copies) {
  home <- home_of(name, parent.env(own), mode)
  package <- sub("^package:", "", environmentName(home))
  if (startsWith(environmentName(home), "package:") && isNamespaceLoaded(package)) {
    # A stored copy of a package's function would go stale with its next version.
    getter <- as.function(list(call("::", as.name(package), as.name(name))), baseenv())
    return(makeActiveBinding(name, getter, own))
  }
  is_global <- identical(home, globalenv())
  if (nzchar(package) && !is_global) {
    return()
  }
  value <- tryCatch(home[[name]], error = function(error) NULL)
  copy <- with_own_globals(value, copies)
  # What an enclosing function holds is stored anyway.
  if (is_global || !identical(copy, value)) own[[name]] <- copy
}
