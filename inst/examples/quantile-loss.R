# A loss written in R trains three units to give a median, and an interval that should hold 80% of
# the data. Those are the accelerations of a head in a simulated motorcycle crash, as the MASS
# package ships them.
library(minnow)

quantiles <- c(0.1, 0.5, 0.9)
pinball <- function(y_true, y_pred) {
  error <- y_true - y_pred
  op_maximum(quantiles * error, (quantiles - 1) * error)
}

time <- scale(MASS::mcycle$times)
acceleration <- scale(MASS::mcycle$accel)

set.seed(1)
model <- keras_model_sequential(1) |>
  layer_dense(32, activation = "tanh") |>
  layer_dense(32, activation = "tanh") |>
  layer_dense(3) |>
  compile(optimizer_adam(learning_rate_schedule_cosine_decay(0.02, 2500)), pinball)
fit(model, time, acceleration, epochs = 500, verbose = 0)

below <- colMeans(c(acceleration) <= predict(model, time))
writeLines(sprintf("%.0f%% of the data lie below the %.0f%% curve.", 100 * below, 100 * quantiles))
stopifnot(abs(below - quantiles) < 0.05)
