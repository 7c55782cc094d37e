# A saliency map shows which of 60 bases a network reads to find a splice junction in their middle.
# The data are the Statlog DNA set from the UCI repository, as mlbench ships them.
library(minnow)

data("DNA", package = "mlbench")
bases <- 1 * (DNA[1:180] == "1")
training <- 1:2000

set.seed(1)
input <- keras_input(180)
logits <- input |>
  layer_dense(32, activation = "relu") |>
  layer_dense(3)
classifier <- keras_model(input, logits) |>
  compile("adam", loss_sparse_categorical_crossentropy(from_logits = TRUE), metrics = "accuracy")
fit(classifier, bases[training, ], DNA$Class[training], epochs = 20, verbose = 0)
accuracy <- evaluate(classifier, bases[-training, ], DNA$Class[-training], verbose = 0)$accuracy
cat(sprintf("Held-out accuracy: %.1f%%\n", 100 * accuracy))

slopes <- gradients(op_max(logits, axis = -1), input)
# Each base is three indicator columns.
saliency <- keras_model(input, op_sum(op_reshape(abs(slopes), c(-1, 60, 3)), axis = -1))
map <- predict(saliency, bases[-training, ])

for (class in c("ei", "ie")) {
  strongest <- order(-colMeans(map[DNA$Class[-training] == class, ]))[1:3]
  cat(sprintf("For class %s, it reads bases %s most.\n", class, toString(sort(strongest))))
  stopifnot(abs(strongest - 30.5) < 6)
}
