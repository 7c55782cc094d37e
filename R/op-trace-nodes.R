# Runs part of a graph of layers within a trace.

# Returns a function that gives the traced values of a list of tensors, where the `given` tensors
# have these `values`. Each node runs at most once, so all results share its random numbers.
graph_tracer <- function(given, values, training = NULL) {
  results <- utils::hashtab("address")
  for (i in seq_along(given)) {
    ports <- results[[given[[i]]$node]] %||% list()
    ports[[given[[i]]$port]] <- values[[i]]
    results[[given[[i]]$node]] <- ports
  }
  value_at <- function(tensor) results[[tensor$node]][tensor$port][[1]]
  run_node <- function(node) {
    if (!is_input(node$layer)) {
      return(call_node_in_trace(node, lapply(node$inputs, value_at), training))
    }
    trace_all(list(node$layer$fed_by %||% abort_input(
      sprintf("The outputs depend on the input '%s', which is not in `inputs`.", node$layer$name)
    )))
  }
  trace_all <- function(tensors) {
    emitted <- emit_program(lapply(tensors, as_traced))
    sources <- source_tensors(emitted)
    for (node in nodes_between(sources, function(tensor) !is.null(value_at(tensor)))) {
      ports <- results[[node]]
      is_given <- !vapply(ports, is.null, NA)
      results[[node]] <- replace(run_node(node), which(is_given), ports[is_given])
    }
    stored <- lapply(sources, \(x) if (is_flat(x)) with_sample_axis(value_at(x)) else value_at(x))
    splice_program(emitted$program, stored, weight_tensors(emitted$weights))$outputs
  }
  trace_all
}

call_node_in_trace <- function(node, inputs, training = NULL) {
  given <- if (is.null(node$arguments)) {
    list(as_layer_inputs(node$layer, inputs))
  } else {
    joined_call(node$arguments, inputs)
  }
  training <- node$training %||% training
  tensors_within(call_in_trace(node$layer, given[[1]], training, given[-1], is_node = TRUE))
}

source_tensors <- function(emitted) {
  lapply(emitted$sources, function(origin) new_tensor(origin$node, origin$port))
}

# The nodes that lead from the tensors that are known to these, in an order that they can run in.
nodes_between <- function(tensors, is_known) {
  makers <- function(tensors) lapply(Filter(Negate(is_known), tensors), `[[`, "node")
  nodes <- walk_graph(makers(tensors))$nodes
  is_needed <- seq_along(nodes) %in% positions_of(makers(tensors), nodes)
  place_of <- place_finder(nodes)
  for (i in rev(seq_along(nodes))) {
    if (is_needed[i]) is_needed[vapply(makers(nodes[[i]]$inputs), place_of, 0L)] <- TRUE
  }
  nodes[is_needed]
}
