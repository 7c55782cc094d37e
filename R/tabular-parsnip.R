# Makes minnow_mlp() an engine of parsnip::mlp(). Workers register it too, when tune loads minnow.

register_parsnip <- function(...) {
  if ("minnow" %in% parsnip::get_from_env("mlp")$engine) {
    return()
  }
  for (mode in c("regression", "classification")) register_parsnip_mode(mode)
  tuned <- c("hidden_units", "penalty", "dropout", "epochs", "activation", "learn_rate")
  for (name in tuned) {
    dial <- list(pkg = "dials", fun = name)
    # The dials' own defaults have activations that we lack, and rates too small to learn at.
    if (name == "activation") dial$values <- c("relu", "elu", "tanh", "gelu", "silu")
    if (name == "learn_rate") dial$range <- c(-3, -1)
    parsnip::set_model_arg("mlp", "minnow", name, name, dial, has_submodel = FALSE)
  }
  register_parsnip_prediction("regression", "numeric", "response", function(values, object) {
    if (ncol(values) == 1) values[, 1] else as.data.frame(values)
  })
  register_parsnip_prediction("classification", "class", "class")
  register_parsnip_prediction("classification", "prob", "response", function(values, object) {
    as.data.frame(summing_to_one(values))
  })
}

register_parsnip_mode <- function(mode) {
  parsnip::set_model_engine("mlp", mode, "minnow")
  parsnip::set_dependency("mlp", "minnow", "minnow", mode)
  parsnip::set_fit("mlp", mode, "minnow", list(
    interface = "data.frame", protect = c("x", "y", "weights"),
    func = c(pkg = "minnow", fun = "minnow_mlp"), defaults = list()
  ))
  # minnow encodes factors itself.
  parsnip::set_encoding("mlp", mode, "minnow", list(
    predictor_indicators = "none", compute_intercept = FALSE, remove_intercept = FALSE,
    allow_sparse_x = FALSE
  ))
  register_parsnip_prediction(mode, "raw", "response")
}

register_parsnip_prediction <- function(mode, kind, type, post = NULL) {
  parsnip::set_pred("mlp", mode, "minnow", kind, list(
    pre = NULL, post = post, func = c(fun = "predict"),
    args = list(object = quote(object$fit), x = quote(new_data), type = type, verbose = 0)
  ))
}

# Probabilities in single precision can miss 1 by more than these packages allow.
summing_to_one <- function(probabilities) probabilities / rowSums(probabilities)
