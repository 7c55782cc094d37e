# Trains a small network on a folder of photos, with shear, zoom and flips.
#   Rscript image-folder.R [FOLDER]
# The folder needs a subfolder for each of two classes. Without one, this draws its own images.
library(minnow)

draw_images <- function(folder, each = 400) {
  for (class in c("circles", "squares")) {
    dir.create(file.path(folder, class), recursive = TRUE)
    jpeg(file.path(folder, class, "%03d.jpg"), 500, 375)
    par(mar = rep(0, 4))
    for (i in seq_len(each)) {
      plot(
        runif(1, -1, 1), runif(1, -1, 1),
        xlim = c(-4, 4), ylim = c(-4, 4), axes = FALSE, cex = runif(1, 25, 40),
        pch = if (class == "circles") 16 else 15, col = hcl(runif(1, 0, 360), 60, 50)
      )
    }
    dev.off()
  }
  folder
}

set.seed(1)
folder <- commandArgs(trailingOnly = TRUE)[1]
if (is.na(folder)) folder <- draw_images(tempfile())

flow <- function(subset, ...) {
  flow_images_from_directory(
    folder, image_data_generator(rescale = 1 / 255, validation_split = 0.2, ...),
    target_size = c(32, 32), class_mode = "binary", subset = subset, on_error = "skip"
  )
}
training <- flow("training", shear_range = 0.2, zoom_range = 0.2, horizontal_flip = TRUE)
validation <- flow("validation")

model <- keras_model_sequential()
for (filters in c(32, 32, 64)) {
  model |>
    layer_conv_2d(filters, 3, activation = "relu") |>
    layer_max_pooling_2d()
}
model |>
  layer_flatten() |>
  layer_dense(128, activation = "relu") |>
  layer_dense(1, activation = "sigmoid") |>
  compile("adam", "binary_crossentropy", metrics = "accuracy")

history <- fit(model, training, epochs = 12, validation_data = validation)

print(round(unlist(history$timing), 2))
cat(sprintf("Validation accuracy: %.1f%%\n", 100 * tail(history$metrics$val_accuracy, 1)))
