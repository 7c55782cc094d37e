# The parts that pretrained transformers share. `config` has Hugging Face's settings, and a `source`
# names some of the `tensors`, which are NULL for random weights.

# `sources` name the projections of the queries, keys, values and outputs.
pretrained_attention <- function(x, config, tensors, sources, name) {
  width <- config$hidden_size
  attend <- layer_multi_head_attention(
    num_heads = config$num_attention_heads, key_dim = width / config$num_attention_heads,
    dropout = config$attention_probs_dropout_prob, name = name
  )
  y <- attend(x, x)
  if (!is.null(tensors)) {
    take_arrays(y, unlist(recursive = FALSE, lapply(sources, function(source) {
      list(
        tensors(paste0(source, ".weight"), c(width, width)), tensors(paste0(source, ".bias"), width)
      )
    })))
  }
  hidden_dropout(y, config, name)
}

# `sources` name its two dense layers.
pretrained_mlp <- function(x, width, config, tensors, sources, name) {
  y <- layer_dense(x, width, "gelu", name = paste0(name, "_1"))
  take_tensors(y, tensors, sources[1], c("weight", "bias"))
  y <- layer_dense(y, config$hidden_size, name = paste0(name, "_2"))
  take_tensors(y, tensors, sources[2], c("weight", "bias"))
  hidden_dropout(y, config, name)
}

pretrained_norm <- function(x, config, tensors, source, name) {
  y <- layer_layer_normalization(x, epsilon = config$layer_norm_eps, name = name)
  take_tensors(y, tensors, source, c("weight", "bias"))
  y
}

hidden_dropout <- function(x, config, stem) {
  rate <- config$hidden_dropout_prob
  if (rate > 0) layer_dropout(x, rate, name = paste0(stem, "_dropout")) else x
}
