# Forecasts the monthly number of sunspots a year ahead, from the eleven years before. The baseline
# says that the number will stay as it is. The last 50 years of R's sunspot.month are held out.
library(minnow)

spots <- as.numeric(sunspot.month) / 100
steps <- 132
ahead <- 12
# The target of the window that starts at month i.
targets <- spots[-seq_len(steps + ahead - 1)]
split <- length(spots) - 50 * 12

# No training target lies within the held-out years.
training <- timeseries_dataset_from_array(
  spots, targets, steps, batch_size = 32, shuffle = TRUE, end_index = split - ahead
)
held_out <- timeseries_dataset_from_array(spots, targets, steps, start_index = split - steps)

set.seed(1)
model <- keras_model_sequential() |>
  layer_conv_1d(16, 6, strides = 6, activation = "relu", input_shape = c(steps, 1)) |>
  layer_lstm(32) |>
  layer_dense(1) |>
  compile(optimizer_adam(0.002), "mae")
fit(model, training, epochs = 15)

now <- split - 1 + seq_len(held_out$n)
error <- 100 * mean(abs(predict(model, held_out) - spots[now + ahead]))
baseline <- 100 * mean(abs(spots[now] - spots[now + ahead]))
cat(sprintf("Held-out mean absolute error: %.1f sunspots, against %.1f\n", error, baseline))
stopifnot(error < baseline)
