# As after Keras has loaded and saved it.
without_notes <- function(path, change = identity) {
  member <- read_zip(path)
  members <- sapply(c("config.json", "model.weights.h5"), member, simplify = FALSE)
  members$config.json <- charToRaw(change(rawToChar(members$config.json)))
  write_zip(members, path)
  path
}
