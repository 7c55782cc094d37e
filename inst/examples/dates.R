# A sequence-to-sequence model rewrites dates such as "3 March 1987" as "1987-03-03". An encoder
# reads the characters. A decoder starts from its states, attends to its steps, and writes one
# character at a time. The baseline gives the commonest character at each place.
library(minnow)

set.seed(1)
days <- as.POSIXlt(as.Date("1950-01-01") + sample(36500, 9000))
year <- days$year + 1900
written <- cbind(
  paste(days$mday, month.name[days$mon + 1], year),
  paste0(month.abb[days$mon + 1], " ", days$mday, ", ", year),
  paste(days$mday, days$mon + 1, year, sep = ".")
)[cbind(seq_along(year), sample(3, length(year), replace = TRUE))]
wanted <- format(days, "%Y-%m-%d")
held_out <- seq_along(wanted) > 8000

characters <- layer_text_vectorization(standardize = NULL, split = "character") |>
  adapt(c(written, wanted, ">"))
alphabet <- get_vocabulary(characters)
tokens <- characters(written)
# In training, the decoder reads the true characters, after a mark for the start.
answers <- characters(paste0(">", wanted))

source <- keras_input(shape(NA))
encoded <- layer_embedding(source, length(alphabet), 16, mask_zero = TRUE) |>
  layer_lstm(64, return_sequences = TRUE, return_state = TRUE)

# Training and writing share these layers.
embed <- layer_embedding(input_dim = length(alphabet), output_dim = 16)
recur <- layer_lstm(units = 64, return_sequences = TRUE, return_state = TRUE)
choose <- layer_dense(units = length(alphabet), activation = "softmax")
decode <- function(earlier, steps, states) {
  decoded <- recur(embed(earlier), initial_state = states)
  context <- layer_attention(list(decoded[[1]], steps))
  c(list(choose(layer_concatenate(decoded[[1]], context))), decoded[-1])
}

earlier <- keras_input(shape(NA))
model <- keras_model(list(source, earlier), decode(earlier, encoded[[1]], encoded[-1])[[1]]) |>
  compile(optimizer_adam(0.01), "sparse_categorical_crossentropy")
fit(model, list(tokens[!held_out, ], answers[!held_out, -11]), answers[!held_out, -1], epochs = 5)

# To write, the decoder takes one step at a time, from the states that the last one gave.
states <- list(keras_input(64), keras_input(64))
writer <- keras_model(c(list(source, earlier), states), decode(earlier, encoded[[1]], states))
carried <- predict(keras_model(source, encoded[-1]), tokens[held_out, ], verbose = 0)
last <- answers[held_out, 1, drop = FALSE]
guess <- ""
for (place in 1:10) {
  step <- predict(writer, c(list(tokens[held_out, ], last), carried), verbose = 0)
  last <- cbind(max.col(step[[1]][, 1, ], "first") - 1)
  carried <- step[-1]
  guess <- paste0(guess, alphabet[last + 1])
}

print(head(data.frame(written = written[held_out], guess)))
commonest <- apply(answers[!held_out, -1], 2, function(token) which.max(tabulate(token)))
baseline <- mean(wanted[held_out] == paste(alphabet[commonest + 1], collapse = ""))
accuracy <- mean(guess == wanted[held_out])
cat(sprintf("Held-out dates right: %.1f%%, against %.1f%%\n", 100 * accuracy, 100 * baseline))
stopifnot(accuracy > 0.9)
