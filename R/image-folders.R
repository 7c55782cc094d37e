# Finds the images of a folder with their classes.

check_folder <- function(directory) {
  path <- path_bytes(check_string(directory))
  if (!dir.exists(path)) {
    abort_file(sprintf("There is no folder '%s'.", readable_text(path)), sprintf(
      "A relative path starts from '%s'.", readable_text(getwd())
    ))
  }
  # A data set must outlast a change of the working directory.
  normalizePath(path)
}

find_images <- function(directory, follow_links) {
  paths <- engine_list_images(check_folder(directory), check_flag(follow_links))
  if (length(paths) == 0) {
    abort_file(sprintf("There are no images in '%s'.", readable_text(path_bytes(directory))))
  }
  paths
}

# Each subfolder is a class. Gives the `paths`, their `labels` from 0, and the `class_names`.
find_classed_images <- function(directory, wanted, follow_links, arg) {
  root <- check_folder(directory)
  check_flag(follow_links)
  folders <- engine_list_subfolders(root)
  names <- readable_text(folders)
  if (!is.null(wanted)) {
    wanted <- check_class_names(wanted, arg)
    # The folder itself can serve as the one class.
    places <- match(wanted, c(names, "."))
    if (anyNA(places)) {
      abort_input(
        sprintf("`%s` has %s, which is not a subfolder.", arg, quoted(wanted[is.na(places)][1])),
        sprintf("The subfolders are %s.", listing(quoted(names)))
      )
    }
    folders <- c(folders, ".")[places]
    names <- wanted
  }
  paths <- lapply(paste0(root, "/", folders, recycle0 = TRUE), engine_list_images, follow_links)
  if (sum(lengths(paths)) == 0) {
    abort_file(
      sprintf("No subfolder of '%s' has an image.", readable_text(root)),
      c(
        "Give the folder that holds a subfolder of images for each class.",
        "For images without classes, use `image_dataset_from_directory(labels = NULL)`."
      )
    )
  }
  list(
    paths = unlist(paths), labels = rep(seq_along(paths) - 1L, lengths(paths)), class_names = names
  )
}

check_class_names <- function(names, arg) {
  values <- unlist(names)
  if (!is.character(values) || anyNA(values) || anyDuplicated(values)) {
    abort_argument(arg, "different names of classes", names)
  }
  as_utf8(values)
}

#' Find the image files that can't be read
#'
#' Decodes every image below a folder, on all threads, so that you can mend or remove the broken
#' ones before you train.
#'
#' @param directory A folder. Hidden files and system clutter are ignored.
#' @param follow_links Whether to enter links to folders.
#' @return A data frame with the `path` and the `reason` of each broken file, and so with no rows if
#'   all is well.
#' @examples
#' folder <- tempfile()
#' dir.create(folder)
#' writeLines("<html>Not found</html>", file.path(folder, "cat.jpg"))
#' check_images(folder)$reason
#' @family images
#' @export
check_images <- function(directory, follow_links = TRUE) {
  pictures <- file_pictures(
    find_images(directory, follow_links),
    resizing_config(c(1, 1), "rgb", "nearest", smooths = FALSE)
  )
  images <- new_images(pictures, NULL, batch_size = 64, shuffle = FALSE, on_error = "skip")
  source <- image_source(images, list(), workers = NULL)
  tryCatch(engine_read_images(source), minnow_file_error = function(error) {
    if (length(source$skipped()) < images$n) stop(error)
  })
  skipped_files(images, source$skipped())
}
