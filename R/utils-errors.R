# Conditions. rlang is loaded only when one is raised, which keeps library(minnow) quick.

abort_minnow <- function(kind, problem, remedy = NULL, parent = NULL, ...) {
  class <- c(paste0("minnow_", kind, "_error"), "minnow_error")
  # Finding the call and formatting would take twenty times as long as the guess itself.
  if (isTRUE(the$is_guessing)) stop(errorCondition(problem, class = class))
  rlang::abort(
    c(problem, stats::setNames(as.character(remedy), rep("i", length(remedy)))),
    class = class, call = entry_frame(), parent = parent, ...
  )
}

abort_input <- function(problem, remedy = NULL) abort_minnow("input", problem, remedy)

abort_file <- function(problem, remedy = NULL, parent = NULL) {
  abort_minnow("file", problem, remedy, parent)
}

# Called from C++.
abort_engine <- function(kind, message) {
  # A path can hold any bytes.
  lines <- lines_of(if (validUTF8(message)) message else readable_text(message))
  abort_minnow(kind, lines[1], lines[-1], lines = lines)
}

# `lines` are the problem and then its remedy.
abort_device <- function(lines) abort_minnow("device", lines[1], lines[-1], lines = lines)

# Whether `key` comes up for the first time in the life of `owner`, which is an environment.
first_time <- function(key, owner = the) {
  is_new <- !key %in% owner$said
  if (is_new) owner$said <- c(owner$said, key)
  is_new
}

# Lets each warning of `code` through once: for its `owner`, or else for this call.
warn_once <- function(code, owner = new.env()) {
  withCallingHandlers(code, minnow_warning = function(warning) {
    if (!first_time(conditionMessage(warning), owner)) invokeRestart("muffleWarning")
  })
}

warn_minnow <- function(problem, remedy = NULL, class = NULL) {
  rlang::warn(c(problem, i = remedy), class = c(class, "minnow_warning"))
}

# The frame of the innermost function of ours that the user can call.
entry_frame <- function() {
  namespace <- topenv()
  methods <- getNamespaceInfo(namespace, "S3methods")[, 3]
  names <- intersect(c(getNamespaceExports(namespace), methods), names(namespace))
  # One that has not been loaded can't be running, and to load them all would take long.
  public <- mget(names[!rlang::env_binding_are_lazy(namespace, names)], namespace)
  for (frame in rev(seq_len(sys.nframe()))) {
    running <- sys.function(frame)
    if (any(vapply(public, identical, NA, running))) {
      return(sys.frame(frame))
    }
  }
  NULL
}
