# The labels that a user gives for images.

# `labels` and perhaps `class_names`, from what the user gives for `count` images.
given_labels <- function(labels, count, arg = "labels", noun = "image") {
  if (is.null(labels)) {
    return(NULL)
  }
  labels <- only_column(unlisted(labels))
  if (is_bare_list(labels) || NROW(labels) != count) {
    abort_argument(arg, sprintf("one label for each of the %s %ss", whole(count), noun), labels)
  }
  if (!is.factor(labels) && !is.character(labels)) {
    return(list(labels = labels))
  }
  check_no_na(labels, arg)
  names <- as_utf8(if (is.factor(labels)) levels(labels) else unique(labels))
  if (!is.factor(labels)) names <- sort(names, method = "radix")
  list(labels = match(as_utf8(labels), names) - 1L, class_names = names)
}

# `root` is the folder, if the order of the `paths` is minnow's.
file_labels <- function(labels, paths, root = NULL, noun = "image") {
  is_unnamed <- is.data.frame(labels) && .row_names_info(labels) < 0
  names <- if (length(dim(labels)) < 2) names(labels) else if (!is_unnamed) rownames(labels)
  # R numbers rows in this way too, and sorting a data frame moves those numbers.
  is_numbered <- is.data.frame(labels) && is.integer(attr(labels, "row.names"))
  are_numbers <- (if (is_numbered) setequal else identical)(names, as.character(seq_along(names)))
  rows <- if (!is.null(names)) match_files(paths, names, are_numbers)
  if (!is.null(rows)) labels <- take_rows(unlisted(labels), rows)
  found <- given_labels(labels, length(paths), noun = noun)
  if (is.null(rows) && !is.null(root)) warn_of_listing_order(found$labels, paths, root)
  found
}

# Labels are often made from list.files(), which sorts whole paths by the locale.
warn_of_listing_order <- function(labels, paths, root) {
  files <- if (!is.null(labels)) readable_text(relative_paths(paths, root))
  if (!is.unsorted(files)) {
    return()
  }
  rows <- order(files)
  if (!identical(unname(unlist(take_rows(labels, rows))), unname(unlist(labels)))) {
    first <- which(rows != seq_along(rows))[1]
    warn_minnow(
      sprintf(
        "`labels` is taken by position, and file %s is '%s', where `list.files()` has '%s'.",
        whole(first), files[first], files[rows[first]]
      ),
      "Name the labels by file, as in `setNames(labels, files)`."
    )
  }
}

# The place of each of `paths` among `names`, or NULL to go by position. A name may lack the file's
# extension or have another, and has as many of its folders as tell it from the others.
match_files <- function(paths, names, are_numbers) {
  paths <- readable_text(paths)
  names <- gsub("\\", "/", readable_text(path_bytes(names)), fixed = TRUE)
  stems <- sub("\\.[^./]*$", "", paths)
  # A dot within a name, as in cat.1, starts no extension.
  loose <- loose_names(sub("\\.[[:alpha:]][[:alnum:]]{1,4}$", "", names))
  pairs <- list(list(paths, names), list(stems, names), list(loose_names(stems), loose))
  for (pair in pairs[if (are_numbers) 1 else 1:3]) {
    for (depth in 0:4) {
      rows <- match_distinct(path_ends(pair[[1]], depth), path_ends(pair[[2]], depth), paths)
      if (!is.null(rows)) {
        return(rows)
      }
    }
  }
  ends <- lapply(list(paths, pairs[[3]][[1]], names, loose), path_ends, 0)
  warn_of_unmatched_names(ends[[1]], ends[[2]], ends[[3]], ends[[4]], are_numbers)
  NULL
}

# Without the letter case, and the leading zeros that reading a column of ids drops.
loose_names <- function(names) gsub("(?<![0-9])0+(?=[0-9])", "", tolower(names), perl = TRUE)

path_ends <- function(paths, folders) {
  sub(sprintf("^.*/((?:[^/]*/){%d}[^/]*)$", folders), "\\1", paths, perl = TRUE)
}

match_distinct <- function(keys, names, paths) {
  rows <- match(keys, names)
  is_clear <- !anyNA(rows) && !anyDuplicated(names[names %in% keys]) &&
    !anyDuplicated(keys[!duplicated(paths)])
  if (is_clear) rows
}

# `stems` and `keys` are the loose forms of the `files` and the `names`.
warn_of_unmatched_names <- function(files, stems, names, keys, are_numbers) {
  if (length(names) != length(files)) {
    return()
  }
  is_misplaced <- (names %in% files | keys %in% stems) & names != files & keys != stems
  # The same ids may have a prefix on one side only.
  ids <- lapply(list(stems, keys), gsub, pattern = "[^0-9]", replacement = "")
  if (!are_numbers && !anyDuplicated(ids[[1]]) && setequal(ids[[1]], ids[[2]])) {
    is_misplaced <- is_misplaced | ids[[1]] != ids[[2]]
  }
  misplaced <- which(is_misplaced)[1]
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
