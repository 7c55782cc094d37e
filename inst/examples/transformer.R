# A transformer's encoder block names the Jane Austen novel that a passage is from. The baseline
# always names the longest novel. The text is that of the janeaustenr package.
library(minnow)

books <- janeaustenr::austen_books()
books <- books[nchar(books$text) > 40, ]
# Passages of five lines, none of which spans two novels.
passage <- paste(books$book, (seq_len(nrow(books)) - 1) %/% 5)
passage <- factor(passage, unique(passage))
text <- as.vector(tapply(books$text, passage, paste, collapse = " "))
novel <- books$book[!duplicated(passage)]

set.seed(1)
held_out <- runif(length(text)) < 0.2
vectorize <- layer_text_vectorization(max_tokens = 8000, output_sequence_length = 64) |>
  adapt(text[!held_out])

# Attention knows nothing of order, so each place adds a learned vector to its word's.
layer_places <- Layer(
  "Places",
  build = function(input_shape) {
    self$places <- self$add_weight(unlist(input_shape[-1]), "random_uniform")
    self$supports_masking <- TRUE
  },
  call = function(x) x + self$places
)

encoder_block <- function(x, width) {
  attend <- layer_multi_head_attention(num_heads = 2, key_dim = width / 2)
  x <- layer_add(x, layer_dropout(attend(x, x), 0.1)) |> layer_layer_normalization()
  mixed <- layer_dense(x, 2 * width, activation = "relu") |> layer_dense(width)
  layer_add(x, layer_dropout(mixed, 0.1)) |> layer_layer_normalization()
}

input <- keras_input(1, dtype = "string")
output <- vectorize(input) |>
  layer_embedding(8000, 32, mask_zero = TRUE) |>
  layer_places() |>
  encoder_block(32) |>
  layer_global_average_pooling_1d() |>
  layer_dense(6, activation = "softmax")
model <- keras_model(input, output) |>
  compile(optimizer_adam(0.002), "sparse_categorical_crossentropy", metrics = "accuracy")
fit(model, text[!held_out], novel[!held_out], epochs = 2)

accuracy <- mean(predict(model, text[held_out], type = "class") == novel[held_out])
baseline <- mean(novel[held_out] == names(which.max(table(novel[!held_out]))))
cat(sprintf("Held-out accuracy: %.1f%%, against %.1f%%\n", 100 * accuracy, 100 * baseline))
stopifnot(accuracy > 3 * baseline)
