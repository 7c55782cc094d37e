#' @rdname application_dinov2
#' @export
application_minilm <- function(weights = "all-MiniLM-L6-v2", max_length = 256L, pooling = "avg",
                               name = "minilm") {
  pooling <- check_pooling(pooling, "avg")
  max_length <- check_whole(max_length, min = 3)
  need_stringi()
  folder <- model_folder(weights, published_minilm)
  config <- hub_config(folder, minilm_l6, list(
    model_type = "bert", hidden_act = "gelu", position_embedding_type = "absolute"
  ))
  hub_settings(folder, "tokenizer_config.json", list(
    do_lower_case = TRUE, strip_accents = TRUE, tokenize_chinese_chars = TRUE
  ))
  if (!is.null(pooling)) {
    hub_settings(folder, "1_Pooling/config.json", list(pooling_mode_mean_tokens = TRUE))
  }
  if (max_length > config$max_position_embeddings) {
    abort_argument("max_length", paste("at most", config$max_position_embeddings), max_length)
  }
  tensors <- hub_tensors(folder)
  input <- keras_input(1, dtype = "string", name = "text")
  x <- word_piece_layer(input, file.path(folder, "vocab.txt"), max_length) |>
    bert_embeddings(config, tensors)
  for (i in seq_len(config$num_hidden_layers)) x <- bert_block(x, i, config, tensors)
  if (!is.null(pooling)) {
    x <- layer_global_average_pooling_1d(x, name = "pool") |>
      layer_unit_normalization(name = "unit_length")
  }
  keras_model(input, x, name = name)
}

published_minilm <- list(
  repository = "sentence-transformers/all-MiniLM-L6-v2",
  revision = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
  hashes = c(
    config.json = "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41",
    model.safetensors = "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
    vocab.txt = "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3"
  )
)

minilm_l6 <- list(
  hidden_size = 384, num_hidden_layers = 6, num_attention_heads = 12, intermediate_size = 1536,
  vocab_size = 30522, max_position_embeddings = 512, type_vocab_size = 2, layer_norm_eps = 1e-12,
  hidden_dropout_prob = 0.1, attention_probs_dropout_prob = 0.1
)

bert_embeddings <- function(tokens, config, tensors) {
  width <- config$hidden_size
  table <- function(kind, rows) {
    tensors(sprintf("embeddings.%s_embeddings.weight", kind), c(rows, width))
  }
  x <- layer_embedding(tokens, config$vocab_size, width, mask_zero = TRUE, name = "words")
  assign_weights(x$node$layer, list(t(table("word", config$vocab_size))))
  settings <- list(
    length = config$max_position_embeddings, positions_initializer = as_initializer("zeros")
  )
  x <- make_layer(x, "position_embedding", settings, list(name = "positions"))
  # A text is one segment, so each position has the first segment's vector too.
  segment <- table("token_type", config$type_vocab_size)[, 1]
  take_arrays(x, list(t(table("position", config$max_position_embeddings) + segment)))
  pretrained_norm(x, config, tensors, "embeddings.LayerNorm", "embeddings_norm") |>
    hidden_dropout(config, "embeddings")
}

bert_block <- function(x, number, config, tensors) {
  source <- function(...) paste0("encoder.layer.", number - 1, ".", ...)
  named <- function(...) paste0("block", number, "_", ...)
  projections <- source("attention.", c("self.query", "self.key", "self.value", "output.dense"))
  y <- pretrained_attention(x, config, tensors, projections, named("attention"))
  x <- layer_add(x, y, name = named("add1")) |>
    pretrained_norm(config, tensors, source("attention.output.LayerNorm"), named("norm1"))
  dense <- source(c("intermediate", "output"), ".dense")
  y <- pretrained_mlp(x, config$intermediate_size, config, tensors, dense, named("mlp"))
  layer_add(x, y, name = named("add2")) |>
    pretrained_norm(config, tensors, source("output.LayerNorm"), named("norm2"))
}
