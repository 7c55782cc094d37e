# The labels that a user gives for images.

# `labels` and perhaps `class_names`, from what the user gives for `count` images.
given_labels <- function(labels, count, arg = "labels") {
  if (is.null(labels)) {
    return(NULL)
  }
  labels <- only_column(unlisted(labels))
  if (is_bare_list(labels) || NROW(labels) != count) {
    abort_argument(arg, sprintf("one label for each of the %s images", whole(count)), labels)
  }
  if (!is.factor(labels) && !is.character(labels)) {
    return(list(labels = labels))
  }
  check_no_na(labels, arg)
  names <- as_utf8(if (is.factor(labels)) levels(labels) else unique(labels))
  if (!is.factor(labels)) names <- sort(names, method = "radix")
  list(labels = match(as_utf8(labels), names) - 1L, class_names = names)
}

file_labels <- function(labels, paths) {
  is_unnamed <- is.data.frame(labels) && .row_names_info(labels) < 0
  names <- if (length(dim(labels)) < 2) names(labels) else if (!is_unnamed) rownames(labels)
  # R numbers rows in this way too, and sorting a data frame moves those numbers.
  is_numbered <- is.data.frame(labels) && is.integer(attr(labels, "row.names"))
  are_numbers <- (if (is_numbered) setequal else identical)(names, as.character(seq_along(names)))
  rows <- if (!is.null(names)) match_files(paths, names, are_numbers)
  if (!is.null(rows)) labels <- take_rows(unlisted(labels), rows)
  given_labels(labels, length(paths))
}

# The place of each of `paths` among `names`, or NULL to go by position. A name may lack the file's
# extension, and has as many of its folders as tell it from the others.
match_files <- function(paths, names, are_numbers) {
  paths <- readable_text(paths)
  names <- gsub("\\", "/", readable_text(path_bytes(names)), fixed = TRUE)
  stems <- sub("\\.[^./]*$", "", paths)
  for (files in c(list(paths), if (!are_numbers) list(stems))) {
    for (depth in 0:4) {
      rows <- match_distinct(path_ends(files, depth), path_ends(names, depth), paths)
      if (!is.null(rows)) {
        return(rows)
      }
    }
  }
  warn_of_unmatched_names(path_ends(paths, 0), path_ends(stems, 0), path_ends(names, 0))
  NULL
}

path_ends <- function(paths, folders) {
  sub(sprintf("^.*/((?:[^/]*/){%d}[^/]*)$", folders), "\\1", paths, perl = TRUE)
}

match_distinct <- function(keys, names, paths) {
  rows <- match(keys, names)
  is_clear <- !anyNA(rows) && !anyDuplicated(names[names %in% keys]) &&
    !anyDuplicated(keys[!duplicated(paths)])
  if (is_clear) rows
}

warn_of_unmatched_names <- function(files, stems, names) {
  if (length(names) != length(files)) {
    return()
  }
  misplaced <- which(names %in% c(files, stems) & names != files & names != stems)[1]
  if (!is.na(misplaced)) {
    warn_minnow(
      sprintf(
        "`labels` is taken by position, so '%s' gets the label named %s.", files[misplaced],
        quoted(names[misplaced])
      ),
      "Name one label for each file, with its folder and extension, or use `unname()`."
    )
  }
}
