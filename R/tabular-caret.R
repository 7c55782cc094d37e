#' @rdname minnow_mlp
#' @export
minnow_caret <- function() {
  list(
    label = "Multilayer Perceptron (minnow)", library = "minnow",
    type = c("Regression", "Classification"),
    parameters = data.frame(
      parameter = c("hidden_units", "penalty", "learn_rate"), class = "numeric",
      label = c("#Hidden Units", "Penalty", "Learning Rate")
    ),
    grid = caret_grid, fit = caret_fit, predict = caret_predict, prob = caret_probabilities,
    levels = function(x) x$obsLevels,
    sort = function(x) x[order(x$hidden_units, -x$penalty), ]
  )
}

caret_grid <- function(x, y, len = 3, search = "grid") {
  if (search == "grid") {
    penalty <- c(0, 10^seq(-2, -5, length.out = len - 1))
    return(expand.grid(hidden_units = 2^(seq_len(len) + 1), penalty = penalty, learn_rate = 0.01))
  }
  data.frame(
    hidden_units = round(2^stats::runif(len, 1, 7)), penalty = 10^stats::runif(len, -6, -1),
    learn_rate = 10^stats::runif(len, -3, -1)
  )
}

# caret names these arguments, and adds fields of its own to the list.
# nolint start: object_name_linter.
caret_fit <- function(x, y, wts, param, lev, last, classProbs, ...) {
  for (name in intersect(...names(), names(param))) abort_unsupported(name, "Put it in `tuneGrid`.")
  list(model = minnow_mlp(
    x, y,
    hidden_units = param$hidden_units, penalty = param$penalty, learn_rate = param$learn_rate,
    weights = wts, ...
  ))
}

caret_predict <- function(modelFit, newdata, submodels = NULL) {
  type <- if (modelFit$problemType == "Classification") "class" else "response"
  as.vector(predict(modelFit$model, newdata, type = type, verbose = 0))
}

caret_probabilities <- function(modelFit, newdata, submodels = NULL) {
  as.data.frame(summing_to_one(predict(modelFit$model, newdata, verbose = 0)))
}
# nolint end
