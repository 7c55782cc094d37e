# What `f` gives in a model, whose batch size is open while it is traced.
in_lambda <- function(f, x) predict(layer_lambda(keras_model_sequential(dim(x)[-1]), f), x)

# The model as each way of storing it gives it back, with none of its R code.
stored_copies <- function(model) {
  path <- withr::local_tempfile(fileext = ".safetensors")
  save_model(model, path)
  list(load_model(path), copy_model(model))
}

# Whether its bytes have this text anywhere, as they would if it held a function with it.
mentions <- function(model, text) length(grepRaw(text, serialize(model, NULL), fixed = TRUE)) > 0

with_weights_of <- function(model, other) set_weights(model, get_weights(other))

fit_in_order <- function(model, x, y = NULL, ...) {
  fit(model, x, y, batch_size = 4, epochs = 2, shuffle = FALSE, ...)
}
