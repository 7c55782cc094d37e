# Which of Jane Austen's six novels is a passage from? The model reads plain text. The baseline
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

model <- keras_model_sequential() |>
  vectorize() |>
  layer_embedding(8000, 32, mask_zero = TRUE) |>
  layer_bidirectional(layer_gru(units = 32, return_sequences = TRUE, dropout = 0.2)) |>
  layer_global_max_pooling_1d() |>
  layer_dense(6, activation = "softmax") |>
  compile(optimizer_adam(0.005), "sparse_categorical_crossentropy", metrics = "accuracy")
fit(model, text[!held_out], novel[!held_out], epochs = 3)

print(predict(model, "Mr. Darcy walked towards Netherfield.", type = "class"))
accuracy <- mean(predict(model, text[held_out], type = "class") == novel[held_out])
baseline <- mean(novel[held_out] == names(which.max(table(novel[!held_out]))))
cat(sprintf("Held-out accuracy: %.1f%%, against %.1f%%\n", 100 * accuracy, 100 * baseline))
stopifnot(accuracy > baseline)
