# Makes minnow_mlp() an engine of parsnip::mlp(), and minnow() one of parsnip::auto_ml(). Workers
# register them too, when tune loads minnow.

register_parsnip <- function(...) {
  if ("minnow" %in% parsnip::get_from_env("mlp")$engine) {
    return()
  }
  register_parsnip_mlp()
  if ("auto_ml" %in% parsnip::get_from_env("models")) register_parsnip_auto_ml()
}

register_parsnip_mlp <- function() {
  register_parsnip_fit("mlp", list(
    interface = "data.frame", protect = c("x", "y", "weights"),
    func = c(pkg = "minnow", fun = "minnow_mlp"), defaults = list()
  ))
  tuned <- c("hidden_units", "penalty", "dropout", "epochs", "activation", "learn_rate")
  for (name in tuned) {
    dial <- list(pkg = "dials", fun = name)
    # The dials' own defaults have activations that we lack, and rates too small to learn at.
    if (name == "activation") dial$values <- c("relu", "elu", "tanh", "gelu", "silu")
    if (name == "learn_rate") dial$range <- c(-3, -1)
    parsnip::set_model_arg("mlp", "minnow", name, name, dial, has_submodel = FALSE)
  }
  register <- function(mode, kind, type, post = NULL) {
    args <- list(x = quote(new_data), type = type, verbose = 0)
    register_parsnip_prediction("mlp", mode, kind, args, post)
  }
  for (mode in parsnip_modes) register(mode, "raw", "response")
  register("regression", "numeric", "response", function(values, object) {
    if (ncol(values) == 1) values[, 1] else as.data.frame(values)
  })
  register("classification", "class", "class")
  register("classification", "prob", "response", function(values, object) {
    as.data.frame(summing_to_one(values))
  })
}

register_parsnip_auto_ml <- function() {
  # For any other interface, parsnip would drop the rows with missing values, and offsets.
  register_parsnip_fit("auto_ml", list(
    interface = "formula", protect = c("formula", "data", "weights"),
    func = c(pkg = "minnow", fun = "minnow"), defaults = list(verbose = 0)
  ))
  register <- function(mode, kind, ..., post = NULL) {
    register_parsnip_prediction("auto_ml", mode, kind, list(newdata = quote(new_data), ...), post)
  }
  for (mode in parsnip_modes) register(mode, "raw")
  register("regression", "numeric")
  register(
    "regression", "pred_int",
    interval = "prediction", level = quote(level), post = function(bounds, object) {
      tibble::tibble(.pred_lower = unname(bounds[, "lwr"]), .pred_upper = unname(bounds[, "upr"]))
    }
  )
  register("classification", "class", type = "class")
  register("classification", "prob", type = "prob", post = function(values, object) {
    as.data.frame(values)
  })
}

parsnip_modes <- c("regression", "classification")

register_parsnip_fit <- function(model, fit) {
  for (mode in parsnip_modes) {
    parsnip::set_model_engine(model, mode, "minnow")
    parsnip::set_dependency(model, "minnow", "minnow", mode)
    parsnip::set_fit(model, mode, "minnow", fit)
    # minnow encodes factors itself.
    parsnip::set_encoding(model, mode, "minnow", list(
      predictor_indicators = "none", compute_intercept = FALSE, remove_intercept = FALSE,
      allow_sparse_x = FALSE
    ))
  }
}

register_parsnip_prediction <- function(model, mode, kind, args, post) {
  parsnip::set_pred(model, mode, "minnow", kind, list(
    pre = NULL, post = post, func = c(fun = "predict"),
    args = c(list(object = quote(object$fit)), args)
  ))
}

# Probabilities in single precision can miss 1 by more than these packages allow.
summing_to_one <- function(probabilities) probabilities / rowSums(probabilities)
