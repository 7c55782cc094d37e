# What a model file holds: a description as plain data, and named tensors.

# The name of each weight's tensor: "weights/<the layer's place among the parts>/<weight>".
stored_names <- function(entries, parts, section = "weights") {
  vapply(entries, function(entry) {
    paste(section, position_of(entry$layer, parts), entry$name, sep = "/")
  }, "")
}

# A sequential model's input layer is not among the parts, so the model stands in for it.
column_holder <- function(part) {
  if (part$kind == "sequential" && is_built(part)) part$inputs[[1]]$node$layer else part
}

describe_model <- function(model) {
  if (!is.null(model$preprocess)) {
    abort_file(
      "This model has a `preprocess` function from a search, and a model file holds no code.",
      "Store it with `saveRDS()`."
    )
  }
  ensure_weights(model)
  parts <- parts_of(model)
  for (part in parts) if (!is.null(part$given_weights)) check_built(part)
  entries <- weight_entries(model)
  tensors <- stats::setNames(
    lapply(entries, `[`, c("shape", "values")), stored_names(entries, parts)
  )
  slots <- slots_by_weight(model$compiled$slots, entries)
  stems <- stored_names(entries, parts, "optimizer")
  for (i in seq_along(entries)) {
    for (slot in names(slots[[i]])) {
      tensors[[paste0(stems[i], "/", slot)]] <- list(
        shape = entries[[i]]$shape, values = slots[[i]][[slot]]
      )
    }
  }
  compiled <- model$compiled
  if (!is.null(compiled)) compiled$slots <- lapply(slots, function(values) as.list(names(values)))
  learned <- lapply(parts, function(part) {
    compact(list(
      seed = part$seed, steps = part$steps, classes = part$classes,
      trained_shapes = part$trained_shapes,
      columns = column_holder(part)$columns
    ))
  })
  description <- list(
    content = "model", parts = Map(c, describe_architecture(parts), learned),
    compiled = compiled, history = model$history
  )
  list(description = compact(description), tensors = tensors)
}

weights_only_text <- "It holds weights only.\nMake the model, and use `load_model_weights()`."

# All but the values of the weights, and what compile() adds.
build_described <- function(description) {
  if (!identical(description$content, "model")) stop(weights_only_text)
  parts <- build_architecture(description$parts)
  model <- parts[[length(parts)]]
  if (!is_model_state(model)) stop("It holds no model.")
  Map(restore_learned, parts, description$parts)
  model$history <- restore_history(description$history)
  model
}

build_model <- function(description, tensor, compile) {
  model <- build_described(description)
  parts <- parts_of(model)
  entries <- weight_entries(model)
  store_values(entries, Map(tensor, stored_names(entries, parts), lapply(entries, `[[`, "shape")))
  if (compile && !is.null(description$compiled)) {
    stems <- stored_names(entries, parts, "optimizer")
    model$compiled <- restore_compiled(description$compiled, entries, stems, tensor)
  }
  if (is_built(model)) engine_check(model_spec(model, "train"))
  model
}

restore_learned <- function(part, description) {
  columns <- description$columns
  if (!is.null(columns)) {
    holder <- column_holder(part)
    holder$columns <- list(
      names = as_strings(columns$names), levels = lapply(columns$levels, as_strings),
      required = check_flag(columns$required)
    )
  }
  if (!is_model_state(part)) {
    return()
  }
  part$seed <- check_number(description$seed, 0, 2^53)
  part$steps <- check_number(description$steps, 0, 2^53)
  if (!is.null(description$trained_shapes)) {
    part$trained_shapes <- lapply(description$trained_shapes, check_shape)
  }
  if (!is.null(description$classes)) part$classes <- lapply(description$classes, restore_classes)
}

restore_classes <- function(classes) {
  new_classes(check_string(classes$type), as_strings(classes$levels), check_flag(classes$logits))
}

restore_history <- function(history) {
  if (!is.null(history)) {
    unclass(new_history(
      lapply(history$params, as_numbers), lapply(history$metrics, as_numbers),
      as_numbers(history$epochs), check_string(history$device),
      if (!is.null(history$timing)) lapply(history$timing, as_numbers)
    ))
  }
}

restore_compiled <- function(compiled, entries, stems, tensor) {
  heads <- lapply(compiled$heads, function(head) {
    c(
      as_settings(head[c("loss_name", "loss", "loss_weight")]),
      list(metrics = lapply(head$metrics, as_settings))
    )
  })
  values <- lapply(seq_along(entries), function(i) {
    lapply(stats::setNames(nm = as_strings(compiled$slots[[i]])), function(slot) {
      tensor(paste0(stems[i], "/", slot), entries[[i]]$shape)
    })
  })
  optimizer <- as_settings(compiled$optimizer)
  check_number(optimizer$learning_rate, min = 0)
  list(
    optimizer = optimizer, heads = heads, chosen_rate = check_number(compiled$chosen_rate, min = 0),
    updates = check_number(compiled$updates, 0, 2^53), slots = store_slots(list(), entries, values)
  )
}

describe_weights <- function(state) {
  ensure_weights(state)
  entries <- weight_entries(state)
  names <- stored_names(entries, parts_of(state))
  list(
    description = list(
      content = "weights",
      weights = unname(
        Map(function(name, entry) list(name = name, shape = entry$shape), names, entries)
      )
    ),
    tensors = stats::setNames(lapply(entries, `[`, c("shape", "values")), names)
  )
}

# The `shape` and `values` of each weight, from either kind of file.
build_weights <- function(description, tensor) {
  if (identical(description$content, "model")) {
    return(weight_entries(build_model(description, tensor, compile = FALSE)))
  }
  lapply(description$weights, function(weight) {
    shape <- check_shape(weight$shape)
    list(shape = shape, values = tensor(check_string(weight$name), shape))
  })
}
