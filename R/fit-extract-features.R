#' Run a base network over images
#'
#' Gives what a model, such as a [pretrained one][application_resnet()] without its top, makes of
#' each image. Only one batch of images is in memory at a time. Training on the result, with `fit()`
#' or [grid_search()], is then as quick as for any table.
#'
#' @param model The base.
#' @param x An image [data set][image_dataset_from_directory()], an array of images, or a folder
#'   with a subfolder for each class, or with none. A folder is read at the model's size, or else at
#'   224 x 224. A data set that augments gives other features each time.
#' @param ... Passed on to [predict()][predict.minnow_model()].
#' @return An array with a row for each image, in the order of the data set's `file_paths`, and `NA`
#'   for one that was skipped. If the images have labels, they are in its attribute `"labels"`: a
#'   factor for classes.
#' @examples
#' base <- keras_model_sequential() |>
#'   layer_conv_2d(4, 3) |>
#'   layer_global_average_pooling_2d()
#' images <- flow_images_from_data(array(runif(300), c(4, 5, 5, 3)), c("a", "a", "b", "b"))
#' extract_features(base, images)
#' @family images
#' @export
extract_features <- function(model, x, ...) {
  state <- model_state(model)
  if (is_string(x)) {
    shape <- if (is_built(state)) shape_of(state$inputs[[1]]) else c(NA, NA, 3)
    if (length(shape) != 3 || !shape[3] %in% c(1, 3, 4)) {
      abort_input("`model` does not take images.")
    }
    x <- image_dataset_from_directory(
      x, image_size = replace(shape, is.na(shape), 224), verbose = FALSE,
      labels = if (length(list.dirs(x, recursive = FALSE)) > 0) "inferred",
      color_mode = c("grayscale", NA, "rgb", "rgba")[shape[3]]
    )
  }
  features <- predict(model, x, ...)
  if (inherits(x, "minnow_images")) {
    attr(features, "labels") <- utils::head(labels_of(x), NROW(features))
  }
  features
}
