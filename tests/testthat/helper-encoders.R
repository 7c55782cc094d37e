# A folder as Hugging Face has it. The result has its tensors, of these `shapes`, as `arrays`.
local_hub_folder <- function(config, shapes, vocabulary = NULL, frame = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = frame)
  arrays <- lapply(shapes, \(shape) array(round(stats::rnorm(prod(shape)) * 64) / 128, shape))
  tensors <- lapply(arrays, function(values) {
    new_stored_tensor(dim(values), writeBin(c(aperm(values)), raw(), size = 4))
  })
  bytes <- write_safetensors(list(description = list(), tensors = tensors), NULL)
  bytes[grepRaw("minnow", bytes)] <- charToRaw("M")
  writeBin(bytes, file.path(folder, "model.safetensors"))
  jsonlite::write_json(config, file.path(folder, "config.json"), auto_unbox = TRUE)
  if (!is.null(vocabulary)) write_words(vocabulary, file.path(folder, "vocab.txt"))
  list(folder = folder, arrays = arrays)
}

write_words <- function(words, path) writeLines(enc2utf8(words), path, useBytes = TRUE)

# The shapes of the weight and the bias of each of `names`.
torch_shapes <- function(names, shape) {
  shapes <- rep(list(shape, shape[1]), length(names))
  stats::setNames(shapes, paste0(rep(names, each = 2), c(".weight", ".bias")))
}

# PyTorch's modules in plain R, for a matrix with a row for each token.
torch_modules <- function(arrays) {
  part <- function(name, part) arrays[[paste0(name, ".", part)]]
  linear <- function(x, name) t(part(name, "weight") %*% t(x) + c(part(name, "bias")))
  list(
    norm = function(x, name) {
      x <- x - rowMeans(x)
      t(t(x / sqrt(rowMeans(x^2) + 1e-3)) * c(part(name, "weight")) + c(part(name, "bias")))
    },
    mlp = function(x, names) {
      x <- linear(x, names[1])
      linear(x * stats::pnorm(x), names[2])
    },
    attention = function(x, names) {
      heads <- lapply(list(1:3, 4:6), function(head) {
        project <- function(i) linear(x, names[i])[, head]
        scores <- exp(tcrossprod(project(1), project(2)) / sqrt(3))
        (scores / rowSums(scores)) %*% project(3)
      })
      linear(do.call(cbind, heads), names[4])
    }
  )
}

tiny_transformer <- list(
  hidden_size = 6, num_hidden_layers = 1, num_attention_heads = 2, layer_norm_eps = 1e-3
)

bert_markers <- c("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
