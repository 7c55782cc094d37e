block <- function(...) paste0("encoder.layer.0.", c(...))
projections <- block(
  paste0("attention.self.", c("query", "key", "value")), "attention.output.dense"
)
norms <- c("embeddings.LayerNorm", block("attention.output.LayerNorm", "output.LayerNorm"))
dense <- block("intermediate.dense", "output.dense")
tables <- sprintf("embeddings.%s_embeddings.weight", c("word", "position", "token_type"))

local_bert <- function(..., frame = parent.frame()) {
  set.seed(1)
  config <- list(intermediate_size = 5, vocab_size = 9, max_position_embeddings = 8, ...)
  shapes <- c(
    stats::setNames(list(c(9, 6), c(8, 6), c(2, 6)), tables), torch_shapes(projections, c(6, 6)),
    torch_shapes(norms, 6), torch_shapes(dense[1], c(5, 6)), torch_shapes(dense[2], c(6, 5))
  )
  words <- c(bert_markers, "good", "bad", "film", "##s")
  local_hub_folder(c(tiny_transformer, config), shapes, words, frame)
}

bert_in_r <- function(tokens, arrays) {
  nn <- torch_modules(arrays)
  rows <- list(tokens + 1, seq_along(tokens), rep(1, length(tokens)))
  x <- Reduce(`+`, Map(function(table, rows) arrays[[table]][rows, ], tables, rows))
  x <- nn$norm(x, norms[1])
  x <- nn$norm(x + nn$attention(x, projections), norms[2])
  nn$norm(x + nn$mlp(x, dense), norms[3])
}

unit <- function(x) x / sqrt(sum(x^2))

test_that("a BERT gives each text its own vector, however long the others are", {
  bert <- local_bert()
  texts <- c("Good films", "", "bad bad bad bad bad bad bad film", "odd")
  tokens <- list(c(2, 5, 7, 8, 3), c(2, 3), c(2, rep(6, 5), 3), c(2, 1, 3))
  states <- lapply(tokens, bert_in_r, bert$arrays)
  wanted <- t(sapply(states, function(x) unit(colMeans(x))))
  model <- application_minilm(bert$folder, 7)
  expect_close(predict(model, texts), wanted)
  rows <- c(4, NA, 1:4)
  expect_equal(
    extract_features(model, factor(texts[rows]), batch_size = 2), wanted[rows, ], tolerance = 1e-5
  )
  expect_identical(dim(extract_features(model, character())), c(0L, 6L))
  expect_input_error(predict(model, texts[rows]), "row 2")
  each <- extract_features(application_minilm(bert$folder, 7, NULL), texts)
  expect_close(each[1, 1:5, ], states[[1]])
})

test_that("it is fine-tuned within a model, and stored with its tokenizer", {
  encoder <- application_minilm(local_bert()$folder, 8)
  before <- get_weights(encoder)
  model <- keras_model_sequential() |> encoder() |> layer_dense(1, "sigmoid")
  texts <- c("good film", "bad films", "good", "a bad film")
  compile(model, optimizer_adam(0.03), "binary_crossentropy")
  fit(model, texts, c(1, 0, 1, 0), epochs = 25)
  wanted <- predict(model, texts)
  expect_identical(c(wanted > 0.5), c(TRUE, FALSE, TRUE, FALSE))
  expect_false(any(mapply(identical, get_weights(encoder), before)[1:6]))
  expect_identical(predict(load_model(save_model(model)), texts), wanted)
  expect_identical(predict(unserialize(serialize(model, NULL)), texts), wanted)
  path <- withr::local_tempfile(fileext = ".keras")
  expect_warning(save_model(model, path), "Keras can't load.*tokenizer")
  expect_identical(predict(load_model(path), texts), wanted)
})

test_that("its files are fetched at their revision, and checked", {
  bert <- local_bert()
  served <- withr::local_tempdir()
  folder <- file.path(served, published_minilm$repository, "resolve", published_minilm$revision)
  dir.create(folder, recursive = TRUE)
  files <- names(published_minilm$hashes)
  file.copy(file.path(bert$folder, files), folder)
  withr::local_envvar(HF_ENDPOINT = local_server(served))
  expect_file_error(suppressMessages(application_minilm()), "right hash")
  hashes <- stats::setNames(cli::hash_file_sha256(file.path(folder, files)), files)
  local_binding("published_minilm", replace(published_minilm, "hashes", list(hashes)))
  expect_same_weights(
    suppressMessages(application_minilm(max_length = 8)), application_minilm(bert$folder, 8)
  )
})

test_that("a folder with another kind of model is refused", {
  expect_file_error(application_minilm("bert-base"), "no folder 'bert-base'")
  expect_file_error(application_minilm(local_bert(model_type = "mpnet")$folder), "`model_type`")
  folder <- local_bert()$folder
  expect_input_error(application_minilm(folder), "`max_length` must be at most 8")
  writeLines("{\"do_lower_case\": false}", file.path(folder, "tokenizer_config.json"))
  expect_file_error(application_minilm(folder, 8), "`do_lower_case` is false")
  unlink(file.path(folder, "vocab.txt"))
  expect_file_error(application_minilm(folder, 8), "no vocab.txt")
})
