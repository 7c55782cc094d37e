#' Random changes to images
#'
#' In training, these flip, turn, zoom or shift each image anew at each step, on the device that
#' trains. In `evaluate()` and `predict()` they change nothing. Called directly on an array, they
#' show what training would see.
#'
#' A factor is two numbers, the ends of a range, or one number `f` for `c(-f, f)`.
#'
#' @inheritParams layer_conv_2d
#' @param mode `"horizontal"`, `"vertical"` or `"horizontal_and_vertical"`.
#' @param factor The angle, in whole turns anticlockwise.
#' @param height_factor,width_factor Shares of the height and of the width. Positive values zoom
#'   out, or shift down and to the right. A zoom without a `width_factor` keeps the aspect ratio.
#' @param fill_mode What lies beyond the edge: `"reflect"`, `"wrap"`, `"nearest"`, or `"constant"`
#'   for `fill_value`.
#' @param fill_value See `fill_mode`.
#' @param interpolation `"bilinear"` or `"nearest"`.
#' @param seed Takes the place of the model's seed for this layer.
#' @inherit layer_dense return
#' @examples
#' augment <- keras_model_sequential() |>
#'   layer_random_flip("horizontal") |>
#'   layer_random_rotation(0.1) |>
#'   layer_random_zoom(0.2)
#' image(drop(augment(array(volcano, c(1, dim(volcano), 1)))))
#' @family layers
#' @export
layer_random_flip <- function(object, mode = "horizontal_and_vertical", seed = NULL,
                              data_format = NULL, ...) {
  check_data_format(data_format)
  config <- list(
    mode = check_choice(mode, c("horizontal", "vertical", "horizontal_and_vertical")),
    seed = check_seed(seed)
  )
  dots <- check_dots(..., .known = layer_dots)
  make_layer(object, "random_flip", config, dots)
}

define_layer("random_flip", augments = TRUE)

#' @rdname layer_random_flip
#' @export
layer_random_rotation <- function(object, factor, fill_mode = "reflect",
                                  interpolation = "bilinear", seed = NULL, fill_value = 0,
                                  data_format = NULL, ...) {
  if (missing(factor)) abort_missing("factor")
  config <- c(list(factor = check_factor(factor)), sampler_config(environment()))
  dots <- check_dots(..., .known = layer_dots)
  make_layer(object, "random_rotation", config, dots)
}

define_layer("random_rotation", augments = TRUE)

#' @rdname layer_random_flip
#' @export
layer_random_zoom <- function(object, height_factor, width_factor = NULL, fill_mode = "reflect",
                              interpolation = "bilinear", seed = NULL, fill_value = 0,
                              data_format = NULL, ...) {
  if (missing(height_factor)) abort_missing("height_factor")
  factors <- list(
    height_factor = check_factor(height_factor),
    width_factor = if (!is.null(width_factor)) check_factor(width_factor)
  )
  dots <- check_dots(..., .known = layer_dots)
  make_layer(object, "random_zoom", c(factors, sampler_config(environment())), dots)
}

define_layer("random_zoom", augments = TRUE)

#' @rdname layer_random_flip
#' @export
layer_random_translation <- function(object, height_factor, width_factor, fill_mode = "reflect",
                                     interpolation = "bilinear", seed = NULL, fill_value = 0,
                                     data_format = NULL, ...) {
  if (missing(height_factor)) abort_missing("height_factor")
  if (missing(width_factor)) abort_missing("width_factor")
  factors <- list(
    height_factor = check_factor(height_factor), width_factor = check_factor(width_factor)
  )
  dots <- check_dots(..., .known = layer_dots)
  make_layer(object, "random_translation", c(factors, sampler_config(environment())), dots)
}

define_layer("random_translation", augments = TRUE)

check_factor <- function(x, arg = deparse(substitute(x))) {
  ends <- check_numbers(x, arg)
  if (length(ends) > 2 || any(abs(ends) > 1)) {
    abort_argument(arg, "one or two numbers from -1 to 1", x)
  }
  sort(if (length(ends) == 1) c(-ends, ends) else ends)
}

check_fill_mode <- function(fill_mode) {
  check_choice(fill_mode, c("constant", "nearest", "reflect", "wrap"))
}

sampler_config <- function(args) {
  check_data_format(args$data_format)
  list(
    fill_mode = check_fill_mode(args$fill_mode),
    interpolation = check_choice(args$interpolation, c("nearest", "bilinear"), "interpolation"),
    seed = check_seed(args$seed),
    fill_value = check_number(args$fill_value, arg = "fill_value")
  )
}
