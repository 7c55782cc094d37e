# A variational autoencoder, with a training step of its own, maps patches of a Landsat image to two
# numbers each. The data are the Statlog set from the UCI repository, as mlbench ships them.
library(minnow)

variational_autoencoder <- Model(
  "VAE",
  initialize = function(width, latent = 2, noise = 0.5) {
    self$noise <- noise
    self$hidden <- layer_dense(units = 64, activation = "relu")
    self$centre <- layer_dense(units = latent)
    self$log_variance <- layer_dense(units = latent)
    self$decoder <- keras_model_sequential(latent) |>
      layer_dense(64, activation = "relu") |>
      layer_dense(width)
  },
  call = function(x) self$centre(self$hidden(x)),
  train_step = function(data) {
    hidden <- self$hidden(data)
    centre <- self$centre(hidden)
    log_variance <- self$log_variance(hidden)
    code <- centre + exp(log_variance / 2) * random_normal(op_shape(centre))
    error <- (data - self$decoder(code)) / self$noise
    reconstruction <- mean(op_sum(error^2, axis = -1)) / 2
    divergence <- mean(op_sum(centre^2 + exp(log_variance) - log_variance - 1, axis = -1)) / 2
    loss <- reconstruction + divergence
    self$optimizer$apply(gradients(loss, self$trainable_weights), self$trainable_weights)
    list(loss = loss, reconstruction = reconstruction, divergence = divergence)
  }
)

data("Satellite", package = "mlbench")
patches <- scale(Satellite[1:36])

set.seed(1)
vae <- compile(variational_autoencoder(width = 36), optimizer_adam(0.003))
fit(vae, patches, batch_size = 64, epochs = 30, verbose = 0)

codes <- predict(vae, patches)
explained <- 1 - mean((patches - predict(vae$decoder, codes))^2)
linear <- sum(prcomp(patches)$sdev[1:2]^2) / 36
cat(sprintf(
  "Two numbers hold %.0f%% of the variance. Two principal components hold %.0f%%.\n",
  100 * explained, 100 * linear
))
stopifnot(explained > linear)
