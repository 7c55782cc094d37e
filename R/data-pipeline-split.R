#' Split a data set in two
#'
#' Use `split_dataset()` to make training and validation data. Each part has the same samples in
#' every pass, even if `dataset` is shuffled. If `dataset` is batched, so are both parts. A batched
#' data set is read into memory first, unless it consists of slices of arrays.
#'
#' @param dataset A data set, or arrays for [tensor_slices_dataset()].
#' @param left_size,right_size The size of each part. A value below 1 is a fraction of the samples,
#'   and any other is a number of samples. The left part is taken from the start and the right part
#'   from the end. If you give only one size, the other part gets the remaining samples.
#' @param shuffle Whether to shuffle the samples first.
#' @param seed A seed for the shuffle. It does not give the same order as in Keras.
#' @return A list of two data sets.
#' @examples
#' c(training, validation) %<-% split_dataset(list(cars$speed, cars$dist), 0.8, shuffle = TRUE)
#' length(validation)
#' @family pipelines
#' @export
split_dataset <- function(dataset, left_size = NULL, right_size = NULL, shuffle = FALSE,
                          seed = NULL) {
  whole <- if (is_dataset(dataset)) as_pipeline(dataset) else tensor_slices_dataset(dataset)
  check_ends(whole, "dataset")
  batch_size <- if (isTRUE(whole$batch_size > 0)) whole$batch_size
  if (is.null(whole$arrays)) {
    samples <- if (is.null(batch_size)) whole else dataset_unbatch(whole)
    handles <- samples$open(FALSE)(Inf)
  } else {
    samples <- whole$lineage$slices
    handles <- unlist(whole$open(FALSE)(Inf))
  }
  sizes <- side_sizes(left_size, right_size, length(handles))
  if (check_flag(shuffle)) {
    handles <- handles[engine_permutation(length(handles), check_seed(seed) %||% draw_seed())]
  }
  if (shuffle || length(whole$lineage$shuffles) > 0) warn_of_split_windows(whole$lineage$origin)
  lapply(list(utils::head(handles, sizes[1]), utils::tail(handles, sizes[2])), function(own) {
    part <- new_pipeline(
      whole, length(own), function(in_order) handle_reader(own), samples$one, samples$many,
      whole$arrays, samples$batch_size, list(slices = whole$lineage$slices)
    )
    if (is.null(batch_size)) part else dataset_batch(part, batch_size)
  })
}

warn_of_split_windows <- function(origin) {
  if (inherits(origin, "minnow_windows")) {
    warn_minnow(
      "The windows are split at random, so held-out ones lie among those for training.",
      "Make and split them unshuffled, and then call `dataset_shuffle()` on the training part."
    )
  }
}

side_sizes <- function(left, right, count) {
  if (is.null(left) && is.null(right)) abort_input("Give `left_size`, `right_size` or both.")
  size <- function(x, arg) {
    if (is.null(x)) {
      return(NULL)
    }
    if (check_number(x, above = 0, arg = arg) < 1) round(x * count) else check_whole(x, arg = arg)
  }
  left <- size(left, "left_size")
  right <- size(right, "right_size")
  sizes <- c(left %||% (count - right), right %||% (count - left))
  if (any(sizes < 1) || sum(sizes) > count) {
    abort_input(sprintf(
      "Can't split %s into %s and %s.", counted(count, "sample"), whole(sizes[1]), whole(sizes[2])
    ))
  }
  sizes
}
