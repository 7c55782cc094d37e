# Warns of trained parts that are joined although they have the same names in different orders.

review_names <- function(model) {
  for (i in seq_along(model$inputs)) {
    columns <- c(list(model$inputs[[i]]$node$layer$columns), readers_columns(model, i))
    warn_of_two_orders(lapply(columns, dummy_names), "columns")
  }
  for (output in model$outputs) warn_of_two_orders(joined_class_names(output), "outputs")
  for (node in model$nodes) if (is_model_state(node$layer)) review_chain(node)
}

# For a trained model that gets the predictions of another.
review_chain <- function(node) {
  for (port in seq_along(node$inputs)) {
    given <- class_names(classes_of_tensor(node$inputs[[port]]))
    if (length(given) > 1) {
      warn_of_two_orders(list(given, dummy_names(known_columns(node$layer, port))), "columns")
    }
  }
}

# For a layer that knows its columns, and gets them from several inputs. Their `tables` name them.
review_joined_inputs <- function(model, tables, known) {
  name_input <- function(node) {
    i <- position_of(node, lapply(model$inputs, `[[`, "node"))
    dummy_names(tables[[i]]$columns %||% known$columns[[i]]) %||% input_names(model)[i]
  }
  for (node in model$nodes) {
    layer <- node$layer
    for (port in seq_along(node$inputs)) {
      columns <- if (is.null(layer$layers)) layer$columns else known_columns(layer, port)
      if (is.null(columns)) next
      orders <- list(feature_names(node$inputs[[port]], name_input), dummy_names(columns))
      warn_once(owner = model, warn_of_two_orders(orders, "columns"))
    }
  }
}

# The inputs' columns that make up the last axis of a tensor, or a blank if it has others.
feature_names <- function(tensor, name_input, hops = most_hops) {
  node <- tensor$node
  type <- layer_type(node$layer$kind)
  names <- if (is_input(node$layer)) {
    name_input(node)
  } else if (hops > 0 && xor(type$keeps_features, type$merges)) {
    hops <- if (type$merges) hops %/% 2 else hops - 1
    unlist(lapply(node$inputs, feature_names, name_input, hops))
  }
  if (same_shape(length(names), utils::tail(shape_of(tensor), 1))) names else ""
}

# Those of each trained part that a tensor comes from, and of the layers that it has been through.
joined_class_names <- function(tensor, hops = most_hops) {
  node <- tensor$node
  is_trained <- !is.null(node$classes[[node_port(tensor)]]) || is_model_state(node$layer)
  if (is_trained || hops == 0 || !layer_type(node$layer$kind)$keeps_features) {
    return(list(class_names(classes_of_tensor(tensor, 0))))
  }
  earlier <- lapply(node$inputs, joined_class_names, hops %/% 2)
  c(unlist(earlier, recursive = FALSE), list(dummy_names(node$layer$columns)))
}

warn_of_two_orders <- function(orders, what) {
  orders <- unique(orders[lengths(orders) > 1])
  other <- Find(function(order) setequal(order, orders[[1]]), orders[-1])
  if (!is.null(other)) {
    warn_minnow(
      sprintf(
        "One part of the model has the %s %s, and another %s, but they are joined by position.",
        what, listing(quoted(orders[[1]])), listing(quoted(other))
      ),
      "Make each part with the same order, or call `predict()` on each and combine by name."
    )
  }
}

# A table's `row_words` are in order only for the vocabulary that its text layer had at the time.
review_words <- function(model) {
  for (i in seq_along(model$inputs)) {
    text <- text_reader(model, i)
    for (layer in if (!is.null(text)) token_readers(model, i)) {
      what <- paste0(layer_phrase(layer), "'s `weights`")
      if (!is.null(layer$row_words)) {
        warn_of_misplaced_word(text$config$vocabulary, layer$row_words, what)
      }
    }
  }
}

# The engine never sees a text layer, so its tokens have the number of the input.
token_readers <- function(model, i) {
  nodes <- Filter(function(node) any(node$inputs == i - 1), flatten_graph(model, NULL)$nodes)
  leaves_of(model)[vapply(nodes, `[[`, 0, "owner")]
}
