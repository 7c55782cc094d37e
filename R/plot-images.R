#' Draw a grid of images
#'
#' Shows the first images of some data with their labels, as a model would get them in training:
#' resized, shuffled and augmented. Use it to check that labels belong to their images, and that the
#' augmentation leaves them recognizable. `plot()` on a data set does the same.
#'
#' Pixels may run from 0 to 1 or from 0 to 255. Any other range, such as that of standardized
#' images, is stretched from black to white, by one scale for the whole grid.
#'
#' @param x A data set of [images][image_dataset_from_directory()], a
#'   [flow][flow_images_from_directory()], a [pipeline][tensor_slices_dataset()] or a generator. Or
#'   an array of samples, height, width and channels, where grey images may lack the last axis. Each
#'   call starts a new pass over a data set, and uses up some batches of a generator.
#' @param y The labels of an array: a factor, text, numbers or one-hot rows.
#' @param ... For `plot()`, arguments of `plot_images()`. Otherwise it must be empty.
#' @param n The most images to draw.
#' @param augmentation Changes to make before drawing: an [image_data_generator()], a layer, or a
#'   function of a batch of images. It can also be a model that has augmentation layers, which is
#'   then run up to the last of them.
#' @param class_names The names of the class numbers 0, 1 and so on. The default is the data set's.
#' @return Invisibly, a list of the `images` that were drawn, each an array with its values
#'   unscaled, and their `labels` as text.
#' @examples
#' stripes <- array(0, c(8, 24, 24, 3))
#' stripes[1:4, 10:14, , 1] <- 255
#' stripes[5:8, , 10:14, 3] <- 255
#' labels <- rep(c("across", "down"), each = 4)
#' plot_images(stripes, labels, augmentation = layer_random_rotation(factor = 0.05))
#'
#' changes <- image_data_generator(zoom_range = 0.5, width_shift_range = 0.2)
#' plot(flow_images_from_data(stripes, labels, changes), n = 6)
#' @export
plot_images <- function(x, y = NULL, ..., n = 16, augmentation = NULL, class_names = NULL) {
  check_dots(...)
  n <- check_whole(n)
  augment <- as_image_changes(augmentation)
  read <- image_batch_reader(x, y)
  shown <- list(images = list(), labels = NULL)
  targets <- list()
  while (length(shown$images) < n && !is.null(batch <- read())) {
    rows <- seq_len(min(nrow(batch$x), n - length(shown$images)))
    images <- as_image_batch(augment(as_image_batch(take_rows(batch$x, rows), "`x`")), "The result")
    shown$images <- c(shown$images, lapply(rows, \(i) array(images[i, , , ], dim(images)[-1])))
    targets <- c(targets, list(take_rows(batch$y, rows)))
  }
  class_names <- class_names %||% if (is_dataset(x)) label_names(x)
  shown$labels <- warn_once(unlist(lapply(targets, image_captions, class_names)))
  if (length(shown$images) == 0) abort_input("`x` has no images.")
  draw_images(shown$images, shown$labels)
  invisible(shown)
}

#' @rdname plot_images
#' @export
plot.minnow_dataset <- function(x, ...) plot_images(x, ...)

# A function that gives the `x` and `y` of the next batch, or NULL.
image_batch_reader <- function(x, y) {
  if (inherits(x, "minnow_windows")) abort_input("`x` has windows of a series, not images.")
  if (is_stream(x)) {
    refuse_for_stream(y = y)
  } else {
    if (lacks_sample_axis(x)) dim(x) <- c(1, dim(x))
    check_drawable(x, "`x`")
    given_labels(y, nrow(x), "y")
    x <- tensors_dataset(compact(list(x, y)))
  }
  is_unbatched <- is_pipeline(x) && is.null(x$batch_size)
  read <- as_iterator(x)
  function() {
    element <- read()
    if (is.null(element)) {
      return(NULL)
    }
    parts <- if (is_bare_list(element)) element else list(element)
    # The images come first, whatever a named list calls them.
    parts <- parts[order(vapply(parts, function(part) length(dim(part)) < 2, NA))]
    if (is_unbatched && length(dim(parts[[1]])) < 4) parts <- stack_elements(list(parts))
    list(x = check_drawable(parts[[1]], "`x`"), y = parts[2][[1]])
  }
}

# It could be grey images too, but hardly any are so narrow.
lacks_sample_axis <- function(x) length(dim(x)) == 3 && dim(x)[3] %in% c(1, 3, 4) && ncol(x) > 4

check_drawable <- function(x, what) {
  size <- dim(x)
  if (!is_numeric_data(x) || !length(size) %in% 3:4 || !c(size, 1)[4] %in% c(1, 3, 4)) {
    abort_input(
      sprintf("%s must have images of 1, 3 or 4 channels, but it has %s.", what, describe(x)),
      "The axes are samples, height, width and channels. `array_reshape()` restores flat images."
    )
  }
  x
}

as_image_batch <- function(x, what) array(as.double(check_drawable(x, what)), c(dim(x), 1)[1:4])

# A function of a batch.
as_image_changes <- function(augmentation) {
  if (is.null(augmentation)) {
    identity
  } else if (inherits(augmentation, "minnow_augmentation")) {
    function(x) generator_next(flow_images_from_data(x, NULL, augmentation, nrow(x), FALSE))
  } else if (inherits(augmentation, "minnow_model")) {
    model_changes(model_state(augmentation))
  } else if (is.function(augmentation)) {
    function(x) as.array(augmentation(x))
  } else {
    wanted <- "an `image_data_generator()`, a layer, a model or a function"
    abort_argument("augmentation", wanted, augmentation)
  }
}

model_changes <- function(model) {
  layers <- if (is_sequential(model)) model$layers else lapply(model$nodes, `[[`, "layer")
  augments <- vapply(layers, function(layer) {
    any(vapply(leaves_of(layer), function(leaf) layer_type(leaf$kind)$augments, NA))
  }, NA)
  if (!any(augments)) abort_input("The model in `augmentation` has no augmentation layers.")
  last <- max(which(augments))
  steps <- if (is_sequential(model)) {
    layers[seq_len(last)]
  } else {
    list(new_functional(model$inputs, results_of(model$nodes[[last]]), "augmentation", seed = 0))
  }
  function(x) Reduce(function(x, step) apply_to_data(step, x, NULL), steps, x)
}

# Targets that are images or lists get none.
image_captions <- function(y, class_names) {
  if (is.data.frame(y)) y <- plain_matrix(y)
  if (is.null(y) || is.list(y) || length(dim(y)) > 2) {
    return(NULL)
  }
  if (NCOL(y) > 1) {
    return(apply(y, 1, row_caption, class_names %||% colnames(y) %||% (seq_len(ncol(y)) - 1)))
  }
  if (!is.numeric(y)) {
    return(as.character(y))
  }
  is_named <- y %in% (seq_along(class_names) - 1)
  if (length(class_names) > 0 && length(class_names) %in% y) {
    warn_minnow(
      sprintf("A label is %s, but `class_names` are for the numbers from 0.", length(class_names)),
      "If the labels count from 1, subtract 1."
    )
  }
  replace(short_numbers(y), is_named, as.character(class_names)[y[is_named] + 1])
}

# A row may have several labels, or shares of classes after MixUp.
row_caption <- function(row, names) {
  if (!is_numeric_data(row)) {
    return(toString(row))
  }
  is_shares <- isTRUE(all(row >= 0) && abs(sum(row) - 1) < 1e-4)
  if (!is_shares && !all(row %in% 0:1)) {
    return(toString(short_numbers(row)))
  }
  places <- utils::head(order(-row), sum(row >= 0.005))
  toString(paste0(names[places], ifelse(row[places] > 0.995, "", sprintf(" %.2f", row[places]))))
}

short_numbers <- function(x) formatC(as.double(x), digits = 3, width = 1, format = "fg")

# The values that are drawn as black and as white. Augmentation can overshoot a little.
pixel_range <- function(images) {
  ends <- range(0, unlist(images), finite = TRUE)
  white <- if (ends[2] <= 2) 1 else 255
  if (ends[1] >= -0.25 * min(white, ends[2]) && ends[2] <= 1.5 * white) c(0, white) else ends
}

draw_images <- function(images, labels) {
  former <- graphics::par(mar = rep(0.2, 4))
  on.exit(graphics::par(former))
  graphics::plot.new()
  # Everything is measured in inches, from the top left.
  page <- graphics::par("pin")
  graphics::plot.window(c(0, page[1]), c(-page[2], 0), xaxs = "i", yaxs = "i")
  grid <- image_grid(length(images), rev(dim(images[[1]])[1:2]), page, length(labels) > 0)
  ends <- pixel_range(images)
  for (i in seq_along(images)) {
    extent <- rev(dim(images[[i]])[1:2])
    extent <- extent * min(grid$image / extent)
    x <- grid$x[i] + c(-1, 1) * extent[1] / 2
    y <- grid$y[i] - c(extent[2], 0)
    pixels <- pmin(pmax((images[[i]] - ends[1]) / diff(ends), 0), 1)
    pixels[is.na(pixels)] <- 0
    raster <- grDevices::as.raster(drop_grey(pixels))
    graphics::rasterImage(raster, x[1], y[1], x[2], y[2], interpolate = FALSE)
    graphics::rect(x[1], y[1], x[2], y[2], border = "grey70")
  }
  if (length(labels) > 0) {
    size <- 0.8 * grid$caption / line_inches()
    labels <- fit_labels(labels, 0.96 * grid$width, size)
    graphics::text(grid$x, grid$y + 0.45 * grid$caption, labels, cex = size)
  }
}

# The grid that makes the images largest. `x` and `y` are the middle of each one's top edge.
image_grid <- function(count, extent, page, has_captions) {
  columns <- seq_len(count)
  rows <- ceiling(count / columns)
  captions <- has_captions * pmin(line_inches(), 0.25 * page[2] / rows)
  scales <- pmin(page[1] / columns / extent[1], (page[2] / rows - captions) / extent[2])
  # A grid with gaps must be clearly better.
  best <- which.max(scales * sqrt(count / (rows * columns)))
  cell <- c(page[1] / columns[best], scales[best] * extent[2] + captions[best])
  places <- seq_len(count) - 1
  list(
    x = (places %% best + 0.5) * cell[1], width = cell[1], caption = captions[best],
    y = -(page[2] - rows[best] * cell[2]) / 2 - places %/% best * cell[2] - captions[best],
    image = 0.96 * scales[best] * extent
  )
}
