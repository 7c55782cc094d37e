define_layer(
  "text_vectorization",
  input_shape = function(config) if (!is.null(text_width(config))) 1,
  adapt = function(layer, data, steps) adapt_text(layer, data, steps),
  run_in_r = function(layer, data) vectorize(layer, data),
  to_keras = function(config, layer) with_nulls(config, c("standardize", "split", "ngrams"))
)
