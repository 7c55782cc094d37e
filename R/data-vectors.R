# Vectors whose class changes what their bits mean, and the limits on size.

# A factor, a date or a list is left as it is.
plain_values <- function(x) {
  if (!is.object(x) || !is.atomic(x) || is.factor(x)) {
    return(x)
  }
  # A vector from readRDS() can be here before its methods are.
  if (inherits(x, "integer64") && !has_package("bit64")) {
    abort_input("64-bit integers need the package bit64.", "Install it.")
  }
  is_labelled <- inherits(x, "haven_labelled")
  if (!is_labelled && !is.numeric(x)) {
    return(x)
  }
  values <- if (is_labelled) without_user_missing(x) else as.double(x)
  if (is.null(dim(x))) stats::setNames(values, names(x)) else array(values, dim(x), dimnames(x))
}

# SPSS keeps the code of a missing answer, such as -99, and lists those codes beside the data.
without_user_missing <- function(x) {
  values <- as.vector(unclass(x))
  range <- attr(x, "na_range")
  is_missing <- values %in% attr(x, "na_values")
  if (!is.null(range)) is_missing[which(values >= range[1] & values <= range[2])] <- TRUE
  replace(values, is_missing, NA)
}

# The label of each value of a labelled vector, or NULL if one has none.
value_labels <- function(x) {
  labels <- if (inherits(x, "haven_labelled")) attr(x, "labels", exact = TRUE)
  found <- if (!is.null(labels)) names(labels)[match(plain_values(x), labels)]
  if (!anyNA(found)) found
}

# For an array, or for each column of a data frame or a list.
plain_columns <- function(x) {
  if (!is.data.frame(x) && !is_bare_list(x)) {
    return(plain_values(x))
  }
  if (is.data.frame(x)) x <- as.data.frame(x)
  x[] <- lapply(x, plain_values)
  x
}

plain_matrix <- function(frame) as.matrix(plain_columns(as.data.frame(frame)))

# Beyond this, float32 can't tell one whole number from the next.
most_classes <- 2^24

check_class_count <- function(count) {
  if (count > most_classes) {
    abort_input(
      sprintf("There would be %s classes, but the limit is 2^24.", whole(count)),
      "If the numbers are codes, count them from 0 with `as.integer(factor(x)) - 1`."
    )
  }
}

check_size <- function(size, what, remedy) {
  if (prod(size) > .Machine$integer.max) {
    abort_input(
      sprintf("%s would have 2^31 elements or more: its shape is %s.", what, format_shape(size)),
      remedy
    )
  }
}
