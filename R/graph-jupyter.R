# A model is a function, whose source Jupyter would show. Without these forms, it shows the summary.
# nolint start: object_name_linter.

#' @exportS3Method repr::repr_html
repr_html.minnow_layer <- function(obj, ...) NULL

#' @exportS3Method repr::repr_markdown
repr_markdown.minnow_layer <- function(obj, ...) NULL

#' @exportS3Method repr::repr_latex
repr_latex.minnow_layer <- function(obj, ...) NULL

# nolint end
