#' Settings of a script
#'
#' keras 2 has these from the package tfruns. `flags()` gives each flag's default, unless the
#' command line has `--name value` or `--name=value`, where a `-` in the name stands for `_`.
#'
#' @param ... Results of the `flag_*()` functions.
#' @param config,file Not supported: pass the values in `arguments`.
#' @param arguments The words of a command line. Those for no flag are left alone.
#' @param name,default The flag's name and its usual value.
#' @param description A note for the reader.
#' @return `flags()` returns a named list.
#' @examples
#' flags(flag_integer("units", 8), flag_numeric("drop_rate", 0.1), arguments = "--drop-rate=0.5")
#' @export
flags <- function(..., config = NULL, file = NULL, arguments = commandArgs(TRUE)) {
  require_defaults(config = NULL, file = NULL)
  if (file.exists("flags.yml")) warn_minnow("minnow does not read the values in 'flags.yml'.")
  words <- unlist(strsplit(sub("^(--[^=]+)=", "\\1\n", as.character(arguments)), "\n"))
  values <- list()
  for (flag in list_dots(...)) {
    if (!inherits(flag, "minnow_flag")) abort_argument("...", "results of `flag_*()`", flag)
    place <- which(startsWith(c(words, ""), "--") & chartr("-", "_", c(words, "")) ==
      chartr("-", "_", paste0("--", flag$name)))
    values[[flag$name]] <- flag_value(
      if (length(place) > 0) words[max(place) + 1] else flag$default, flag$type, flag$name
    )
  }
  values
}

flag_value <- function(given, type, name) {
  value <- given
  if (is.character(given) && type != "character") {
    value <- utils::type.convert(toupper(given), as.is = TRUE)
  }
  switch(type,
    integer = as.integer(check_whole(value, min = -.Machine$integer.max, arg = name)),
    double = as.double(check_number(value, arg = name)),
    logical = check_flag(value, arg = name),
    character = check_string(value, arg = name)
  )
}

new_flag <- function(name, default, type) {
  structure(list(name = check_string(name), default = default, type = type), class = "minnow_flag")
}

#' @rdname flags
#' @export
flag_numeric <- function(name, default, description = NULL) new_flag(name, default, "double")

#' @rdname flags
#' @export
flag_integer <- function(name, default, description = NULL) new_flag(name, default, "integer")

#' @rdname flags
#' @export
flag_boolean <- function(name, default, description = NULL) new_flag(name, default, "logical")

#' @rdname flags
#' @export
flag_string <- function(name, default, description = NULL) new_flag(name, default, "character")
