#' Data sets of image files
#'
#' A data set lists image files and their labels, and goes where `x` goes: in
#' [fit()][fit.minnow_model()], its `validation_data`, [evaluate()] and
#' [predict()][predict.minnow_model()]. Native threads read the files while the model trains, as
#' [image_load()] describes. Pixels run from 0 to 255.
#'
#' @section Folders:
#' Each subfolder of `directory` is a class, and holds its images at any depth. Classes are sorted
#' by their bytes. A file counts if it has an image's content or an image's name. Hidden files,
#' `Thumbs.db` and `__MACOSX` are ignored. A warning tells of other images that are left out: those
#' in formats such as HEIC, those beside the subfolders, and those behind links.
#'
#' The model keeps the classes, so `predict(type = "class")` gives their names. Later data is
#' matched to them by name, and validation data must have the same ones. The loss decides how the
#' classes are encoded, so any `label_mode` suits any loss. `predict()` follows `$file_paths`, even
#' if the data set is shuffled.
#'
#' @section Held-out images:
#' Two subsets complement each other only if they have the same `validation_split`, `seed`,
#' `shuffle` and `split_order`, so prefer `subset = "both"`. `fit()` warns if its validation data
#' has training files or copies of them. It, `evaluate()` and `predict()` also warn if a
#' `"validation"` subset has files of the model's last fit. Saved models and weights know those by
#' hashes of their paths, so not once the folder has moved. Give a `seed` to get the same split in a
#' later session.
#'
#' A model warns of images whose pixels have another range than in training, as when only one flow
#' has a `rescale`.
#'
#' @section Memory:
#' `fit()` keeps resized images in the computer's memory, at one byte for each value (four for
#' 16-bit images), so later epochs decode nothing. Those that do not fit are read again in each
#' epoch, with the same results.
#' The budget is 2 GiB or a quarter of the memory, whichever is less, and at most half of what the
#' CPU's [memory limit][set_memory_limit()] leaves. Change it with `options(minnow.image_cache =
#' "8GB")`, or `0` for none.
#'
#' @param directory The folder.
#' @param paths The files.
#' @param labels `"inferred"` takes the classes from the subfolders, and `NULL` gives no labels.
#'   Otherwise, the targets in the order of the files: a factor, text, or any numbers that `y` can
#'   be. If they or their rows are named by file, they are matched by name, whatever its extension,
#'   letter case and leading zeros. Prefer that: a folder's files come before its subfolders and are
#'   sorted by their bytes, so `10.png` is before `2.png`, and `Z.png` before `a.png`.
#' @param label_mode `"int"`, `"categorical"`, `"binary"`, or `NULL` for no labels. It shapes the
#'   labels of [generator_next()]. With `"categorical"`, given class numbers are one-hot encoded.
#' @param class_names The subfolders to use, in the order of the classes.
#' @param batch_size The number of images in each step. `NULL` gives a
#'   [pipeline][tensor_slices_dataset()] of single ones.
#' @param image_size The height and the width that all images are brought to.
#' @param shuffle Whether each epoch takes the images in a new order.
#' @param seed Fixes the split, and takes the place of the model's seed for the order.
#' @param validation_split The share of the files to hold out. They are a random sample, or without
#'   `shuffle`, the last ones.
#' @param subset `"training"`, `"validation"`, or `"both"` for a list of the two.
#' @param follow_links Whether to enter links to folders within a class.
#' @param crop_to_aspect_ratio,pad_to_aspect_ratio Keep the images' shape, by cutting or by adding
#'   black, where they would be stretched.
#' @param verbose Whether to say what was found.
#' @param on_error What a broken file does: `"stop"` raises a `minnow_file_error`. `"skip"` leaves
#'   it out of its batch and lists it in a warning, and `predict()` gives it a row of `NA`.
#' @param split_order With `"keras"`, a `seed` holds out the files that it does in Keras. Use that
#'   to evaluate a model that was trained there. Files that Keras does not read go to `"training"`.
#' @inheritParams image_load
#' @return A data set. Its `length()` is its number of batches, and it has these fields:
#' * `file_paths`, and `n`, their number.
#' * `class_names`, and `labels`: each file's class, counted from 0, or the numbers that were given.
#' * `skipped`: the `path` and the `reason` of each file that has been skipped so far.
#' @examples
#' folder <- tempfile()
#' for (class in c("first", "second")) {
#'   dir.create(file.path(folder, class), recursive = TRUE)
#'   file.copy(file.path(R.home("doc"), "html", "logo.jpg"), file.path(folder, class))
#' }
#' images <- image_dataset_from_directory(folder, image_size = c(16, 16))
#' model <- keras_model_sequential() |>
#'   layer_rescaling(1 / 255) |>
#'   layer_conv_2d(4, 3, activation = "relu") |>
#'   layer_global_average_pooling_2d() |>
#'   layer_dense(1, activation = "sigmoid") |>
#'   compile("adam", "binary_crossentropy")
#' fit(model, images, epochs = 2)
#' predict(model, images, type = "class")
#' @family images
#' @export
image_dataset_from_directory <- function(directory, labels = "inferred", label_mode = "int",
                                         class_names = NULL, color_mode = "rgb", batch_size = 32L,
                                         image_size = c(256L, 256L), shuffle = TRUE, seed = NULL,
                                         validation_split = NULL, subset = NULL,
                                         interpolation = "bilinear", follow_links = FALSE,
                                         crop_to_aspect_ratio = FALSE, pad_to_aspect_ratio = FALSE,
                                         data_format = NULL, verbose = TRUE,
                                         on_error = c("stop", "skip"),
                                         split_order = c("minnow", "keras")) {
  check_data_format(data_format)
  inferred <- identical(labels, "inferred")
  if (!inferred && !is.null(class_names)) {
    abort_unsupported("class_names", "It is for `labels = \"inferred\"`.")
  }
  found <- if (inferred && !is.null(label_mode)) {
    find_classed_images(directory, class_names, follow_links, "class_names")
  } else {
    files <- find_images(directory, follow_links)
    are_given <- !inferred && !is.null(label_mode)
    c(files, if (are_given) file_labels(labels, files$paths, files$folders))
  }
  if (check_choice(split_order, c("minnow", "keras")) == "keras" && !is.null(subset)) {
    found$keras_paths <- keras_listing(found$folders, follow_links)
  }
  make_image_datasets(found, environment())
}

#' @rdname image_dataset_from_directory
#' @export
image_dataset_from_files <- function(paths, labels = NULL, label_mode = "int", color_mode = "rgb",
                                     batch_size = 32L, image_size = c(256L, 256L), shuffle = TRUE,
                                     seed = NULL, validation_split = NULL, subset = NULL,
                                     interpolation = "bilinear", crop_to_aspect_ratio = FALSE,
                                     pad_to_aspect_ratio = FALSE, verbose = TRUE,
                                     on_error = c("stop", "skip")) {
  if (is.factor(paths)) paths <- as.character(paths)
  if (!is.character(paths) || length(paths) == 0 || anyNA(paths)) {
    abort_argument("paths", "one or more paths of files", paths)
  }
  paths <- absolute_paths(paths, path_bytes(getwd()))
  found <- c(list(paths = paths), if (!is.null(label_mode)) file_labels(labels, paths))
  make_image_datasets(found, environment())
}

absolute_paths <- function(paths, root) {
  paths <- path_bytes(as.vector(paths))
  relative <- !grepl("^([A-Za-z]:)?[/\\\\]", paths, useBytes = TRUE)
  replace(paths, relative, paste0(root, "/", paths[relative]))
}

make_image_datasets <- function(found, args) {
  if (!is.null(args$label_mode)) check_choice(args$label_mode, label_modes, "label_mode")
  crops <- check_flag(args$crop_to_aspect_ratio, "crop_to_aspect_ratio")
  pads <- check_flag(args$pad_to_aspect_ratio, "pad_to_aspect_ratio")
  if (crops && pads) abort_input("Give `crop_to_aspect_ratio` or `pad_to_aspect_ratio`, not both.")
  resizing <- resizing_config(
    check_image_size(args$image_size, "image_size"), args$color_mode, args$interpolation,
    aspect = if (crops) "crop" else if (pads) "pad" else "stretch", smooths = FALSE
  )
  if (identical(args$label_mode, "categorical") && is.null(found$class_names) &&
    is.vector(found$labels, "numeric")) {
    found$labels <- to_categorical(found$labels)
  }
  subsets <- split_files(found, args)
  store <- file_image_store(found$paths, resizing)
  sets <- Map(function(rows, subset) {
    new_images(
      replace(store, c("paths", "count"), list(found$paths[rows], length(rows))),
      take_rows(found$labels, rows), found$class_names, args$label_mode, args$batch_size %||% 32,
      args$shuffle, args$seed, args$on_error, subset = subset
    )
  }, subsets, names(subsets) %||% list(NULL))
  if (check_flag(args$verbose, "verbose")) {
    report_images(length(found$paths), found)
    report_subsets(subsets, "image")
  }
  if (is.null(args$batch_size)) sets <- lapply(sets, dataset_unbatch)
  if (length(sets) == 1) sets[[1]] else unname(sets)
}

report_subsets <- function(subsets, noun) {
  for (use in names(subsets)) {
    say("Using ", counted(length(subsets[[use]]), noun), " for ", use, ".")
  }
}

report_images <- function(count, found, noun = "image") {
  class_names <- found$class_names
  classes <- if (!is.null(class_names)) {
    paste0(
      " in ", counted(length(class_names), "class", "es"), ": ", listing(quoted(class_names), 20)
    )
  }
  say("Found ", counted(count, noun), classes, ".")
  empty <- if (!is.null(class_names)) class_names[-(found$labels + 1)]
  if (length(empty) > 0) say("These classes have no ", noun, "s: ", listing(quoted(empty)), ".")
}
