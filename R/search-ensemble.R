#' Average several models into one
#'
#' The mean of several networks' predictions is usually better than the best of them. `ensemble()`
#' makes one model of them, for [predict()][predict.minnow_model()], [evaluate()] and
#' [save_model()].
#'
#' @section Of a search:
#' The best `candidates` are trained to their full epochs, on each fold and on all rows. That takes
#' about as long as a search of that many without halving. With `keep = "predictions"`, those that
#' the search trained to the end need only the training on all rows.
#'
#' Members are then drawn `size` times, with replacement: each time the one that most improves the
#' search's metric for the mean of their out-of-fold predictions (Caruana's ensemble selection). The
#' best of these stages is the ensemble, and a member's weight is its share of the draws.
#'
#' The out-of-fold metric that it prints is optimistic, since the members were chosen on the same
#' rows. For a fair figure, `evaluate()` it on rows that the search never saw.
#'
#' A search remembers its data only within the session. To make an ensemble after [readRDS()], or
#' of a search that ran on a worker, give the search `keep = "data"`.
#'
#' @section How members are joined:
#' The ensemble holds copies of its members, without their regularizers, so its loss is that of its
#' predictions alone. It is compiled like the first model of a list, or a search's best model.
#'
#' | Members that have | Are joined so |
#' |---|---|
#' | logits | Their probabilities are averaged. It gives logits if that model does |
#' | classes or targets in other orders | By name, in that model's order |
#' | several inputs or outputs | By name if they have the same names, and otherwise by position |
#' | other columns or vocabularies | Each reads the data in its own way |
#' | a search's `preprocess` | Each applies its own. Store such an ensemble with [saveRDS()] |
#'
#' @param x The result of a search, or a list of trained models, which get equal weights. Or the
#'   result of [cross_validate()] with `keep = "models"`.
#' @param size The number of draws. The ensemble has at most so many members.
#' @param candidates How many of the search's best candidates to draw from. `Inf` is all.
#' @param ... For `print()`, not used. Otherwise it must be empty.
#' @param device Where to train the candidates, if not where the search did.
#' @inheritParams fit_many
#' @return A model. Its `$members` is a data frame with the `weight` of each, and for a search, its
#'   `candidate`, settings and own metric. For a search, `$out_of_fold` has the ensemble's metric,
#'   as a mean over the folds, and its `std_error`. A model file has neither.
#' @examples
#' build <- function(units, rate) {
#'   keras_model_sequential() |>
#'     layer_dense(units, activation = "tanh") |>
#'     layer_dense(3, activation = "softmax") |>
#'     compile(optimizer_adam(rate), "sparse_categorical_crossentropy", metrics = "accuracy")
#' }
#' set.seed(1)
#' grid <- list(units = c(4, 16), rate = c(0.01, 0.03))
#' search <- grid_search(build, grid, iris[1:4], iris$Species, epochs = 50)
#' model <- ensemble(search)
#' model
#' predict(model, iris[c(1, 51, 101), ], type = "class")
#'
#' models <- replicate(5, build(8, 0.03))
#' fit_many(models, iris[1:4], iris$Species, epochs = 50)
#' evaluate(ensemble(models), iris[1:4], iris$Species)
#' @export
ensemble <- function(x, size = 25, ..., candidates = 10, device = NULL,
                     verbose = getOption("keras.verbose", default = "auto")) {
  check_dots(...)
  if (inherits(x, "minnow_search")) {
    if (!identical(candidates, Inf)) check_whole(candidates)
    return(search_ensemble(x, check_whole(size), candidates, device, check_verbose(verbose)))
  }
  if (!missing(size) || !missing(candidates) || !is.null(device)) {
    abort_input(
      "`size`, `candidates` and `device` are for a search.",
      "Each model of a list is a member, with the same weight."
    )
  }
  models <- listed_members(x)
  weights <- rep(1 / length(models), length(models))
  new_ensemble(models, data.frame(model = seq_along(models), weight = weights))
}

listed_members <- function(x) {
  if (inherits(x, "minnow_folds")) {
    x <- compact(x[["models"]] %||% abort_input(
      "The folds' models were not kept.", "Give `cross_validate()` `keep = \"models\"`."
    ))
  }
  if (!is_bare_list(x) || length(x) == 0) {
    abort_argument("x", "a search, or a list of one or more models", x)
  }
  lapply(seq_along(x), function(i) {
    model <- model_state(x[[i]], sprintf("x[[%d]]", i))
    check_built(model)
    model
  })
}

# `members` has a row for each of `models`.
new_ensemble <- function(models, members, out_of_fold = NULL, like = models[[1]]) {
  model <- mean_model(models, members$weight, like)
  model$ensemble <- list(members = members, out_of_fold = out_of_fold)
  handle <- handle_of(model)
  class(handle) <- c("minnow_ensemble", class(handle))
  handle
}

#' @rdname ensemble
#' @export
print.minnow_ensemble <- function(x, ...) {
  say(
    "An ensemble of ", counted(nrow(x$members), "model"), ", with ",
    with_commas(count_params(x)), " parameters."
  )
  estimate <- x$out_of_fold
  if (!is.null(estimate)) {
    say()
    print_candidates(x$members)
  }
  # Further training has made other models of them.
  if (!is.null(estimate) && model_state(x)$steps == 0) {
    phrase <- metric_phrase(names(estimate)[1], estimate[[1]], estimate$std_error)
    say("\nOut of fold, it has ", phrase, ".")
    say("That is optimistic, since its members were chosen on the same rows.")
  }
  invisible(x)
}

#' @export
`$.minnow_ensemble` <- function(x, name) {
  own <- model_state(x)$ensemble
  if (name %in% names(own)) own[[name]] else NextMethod()
}

#' @export
`[[.minnow_ensemble` <- function(x, i) do.call(`$`, list(x, check_string(i)))

#' @export
names.minnow_ensemble <- function(x) c(NextMethod(), names(model_state(x)$ensemble))
