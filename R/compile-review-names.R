# Warns of trained parts that are joined although they have the same names in different orders.

review_names <- function(model) {
  for (i in seq_along(model$inputs)) {
    columns <- c(list(model$inputs[[i]]$node$layer$columns), readers_columns(model, i))
    warn_of_two_orders(lapply(columns, dummy_names), "columns")
  }
  for (output in model$outputs) warn_of_two_orders(joined_class_names(output), "outputs")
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
