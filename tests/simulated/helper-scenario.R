# What the sessions under test have besides minnow.

features <- matrix(sin(1:96), 24)
targets <- cos(1:24)

tiny_model <- function() {
  set.seed(1)
  keras_model_sequential(4) |>
    layer_dense(8, activation = "relu") |>
    layer_dropout(0.25) |>
    layer_dense(1) |>
    compile(optimizer_adam(0.01), "mse")
}

# Returns the model.
train_tiny <- function(model = tiny_model(), batch_size = 12, ...) {
  fit(model, features, targets, batch_size = batch_size, ...)
  model
}

# Work that "auto" gives to a GPU: a large step, and many epochs, of which one runs.
train_large <- function(train = fit) {
  model <- keras_model_sequential(4) |>
    layer_dense(512) |>
    layer_dense(512) |>
    layer_dense(1) |>
    compile("sgd", "mse")
  stop_at_once <- callback_lambda(on_epoch_end = function(epoch, logs) model$stop_training <- TRUE)
  train(model, features, targets, batch_size = 24, epochs = 10000, callbacks = stop_at_once)
  model
}

# Waits until `count` processes have come to this folder.
meet <- function(folder, count) {
  file.create(file.path(folder, Sys.getpid()))
  deadline <- Sys.time() + 120
  while (length(dir(folder)) < count) {
    if (Sys.time() > deadline) stop("The other sessions never came.")
    Sys.sleep(0.02)
  }
}

own_bytes <- function(gpu = 1) {
  held <- gpu_status()$processes[[gpu]]
  sum(held$bytes[held$pid == Sys.getpid()])
}

# The text of the error or warning that `code` ends with.
problem_of <- function(code) {
  tryCatch(
    {
      code
      "none"
    },
    minnow_error = conditionMessage, minnow_warning = conditionMessage
  )
}

with_messages <- function(code) {
  said <- character()
  value <- withCallingHandlers(code, message = function(condition) {
    said <<- c(said, conditionMessage(condition))
    invokeRestart("muffleMessage")
  })
  list(value = value, said = said)
}

names_of <- function(devices, field = "name") as.data.frame(devices)[[field]]
