# How a recurrent layer runs where the engine's own can't do it all: with states that the caller
# sees, with any activation, and with other cells.

recurrent_kinds <- c("simple_rnn", "gru", "lstm")

# A stage takes one cell over all steps. It has the states that it would `start` a sequence with,
# and `run(x, states, backwards, whole)`, which gives the `output` and the last `states`.
stages_of <- function(layer) {
  if (layer$kind %in% c("rnn", "stacked_rnn_cells")) {
    return(unlist(lapply(unname(layer$sublayers), stages_of), recursive = FALSE))
  }
  list(if (layer$kind == "custom") own_stage(layer) else builtin_stage(layer))
}

# Its weights are those of `layer` whose names start with `prefix`.
builtin_stage <- function(layer, kind = sub("_cell$", "", layer$kind), prefix = "") {
  config <- layer$config
  start <- function(x) {
    step <- zero_step(x, config)
    rep(list(step), if (kind %in% c("simple_rnn", "gru")) 1 else 2)
  }
  run <- function(x, states, backwards, whole) {
    with_first_call(layer, x, {
      weights <- cell_weights(layer, kind, prefix, fixed_size(x, rank_of(x), "A recurrent layer"))
      run_cell <- if (is_fused_cell(kind, config)) run_fused else run_stepwise
      run_cell(kind, config, weights, x, states, backwards, whole)
    })
  }
  list(start = start, run = run)
}

# Zeros in the shape of a built-in cell's output.
zero_step <- function(x, config) {
  space <- length(config$kernel_size)
  require_steps(x, space + 3)
  if (space == 0) {
    return(op_zeros(list(size_of(x, 1), config$units)))
  }
  kernel <- op_zeros(c(config$kernel_size, size_of(x, space + 3), config$filters))
  op_zeros_like(convolve(first_step(x), kernel, window_in(config)))
}

require_steps <- function(x, ranks) {
  if (rank_of(x) < ranks[1] || rank_of(x) > ranks[length(ranks)]) {
    space <- c("", "width, ", "height, width, ", "depth, height, width, ")[ranks[1] - 2]
    abort_input(
      sprintf(
        "A recurrent layer takes samples of shape (steps, %sfeatures), not %s.", space,
        format_shape(static_shape(x)[-1])
      ),
      "If another comes before it, give that `return_sequences = TRUE`."
    )
  }
}

first_step <- function(x) remove_axes(slice_axis(x, 2, 0, 1), 2)

is_fused_cell <- function(kind, config) {
  has_fused <- function(key) {
    is.null(config[[paste0(key, "_function")]]) &&
      (config[[key]] %||% "linear") %in% fused_activations
  }
  kind %in% recurrent_kinds && !isFALSE(config$reset_after) && has_fused("activation") &&
    has_fused("recurrent_activation")
}

fused_activations <- c(
  "linear", "relu", "leaky_relu", "sigmoid", "tanh", "elu", "selu", "softsign", "exponential"
)

cell_weights <- function(layer, kind, prefix, features) {
  config <- layer$config
  units <- config$units %||% config$filters
  width <- units * switch(kind, simple_rnn = 1, gru = 3, 4)
  declare <- function(name, ...) declared_weight(layer, paste0(prefix, name), ...)
  bias <- config$bias_initializer
  if (isTRUE(config$unit_forget_bias)) bias$ones <- c(units, 2 * units)
  has_two_biases <- kind == "gru" && !isFALSE(config$reset_after)
  compact(list(
    kernel = declare("kernel", c(config$kernel_size, features, width), "kernel"),
    recurrent = declare("recurrent_kernel", c(config$kernel_size, units, width), "recurrent"),
    bias = if (config$use_bias) declare("bias", c(if (has_two_biases) 2, width), "bias", bias)
  ))
}

run_fused <- function(kind, config, weights, x, states, backwards, whole) {
  config[c("go_backwards", "return_sequences")] <- list(backwards, whole)
  config[c("zero_output_for_mask", "keeps_mask_order")] <- NULL
  trains <- config$dropout + config$recurrent_dropout > 0 && traced_training()
  recurred(call_engine_layer(kind, config, c(list(x), states), weights, trains), states)
}

recurred <- function(output, first_states) {
  states <- lapply(seq_along(first_states), function(i) {
    primitive("last_state", output, first_states[[i]], index = i - 1)
  })
  list(output = output, states = states)
}

# One matmul or convolution gives the input's terms for all steps, and a loop does the rest.
run_stepwise <- function(kind, config, weights, x, states, backwards, whole) {
  seeds <- random_seed_generator(config$seed)
  factors <- function(like, rate) {
    if (rate > 0 && traced_training()) random_dropout(op_ones_like(like), rate, seed = seeds)
  }
  kept <- factors(first_step(x), config$dropout)
  terms <- input_terms(if (is.null(kept)) x else x * insert_axes(kept, 2), config, weights)
  constants <- compact(list(factors(states[[1]], config$recurrent_dropout)))
  body <- trace_step(terms, states, constants, FALSE, function(terms, states, constants) {
    fed <- Reduce(`*`, constants, states[[1]])
    step <- cell_steps[[kind]] %||% cell_steps$lstm
    states <- step(terms, fed, states, cell_functions(config, weights))
    c(states[1], states)
  })
  run_loop(body, terms, step_mask(x), states, constants, backwards, whole)
}

input_terms <- function(x, config, weights) {
  terms <- if (is.null(config$kernel_size)) {
    primitive("matmul", x, weights$kernel)
  } else {
    on_each_step(x, function(steps) convolve(steps, weights$kernel, window_in(config)))
  }
  bias <- weights$bias
  if (is.null(bias)) terms else terms + if (rank_of(bias) == 2) slice_axis(bias, 1, 0, 1) else bias
}

# Calls `fn` on a batch that has each step as a sample.
on_each_step <- function(x, fn) {
  sizes <- sizes_of(x)
  result <- fn(reshape_to(x, c(size_product(sizes[1:2]), sizes[-(1:2)])))
  reshape_to(result, c(sizes[1:2], sizes_of(result)[-1]))
}

# For each row and step, whether any of it is kept.
step_mask <- function(x) op_max(primitive("mask", x), seq(3, rank_of(x)))

cell_functions <- function(config, weights) {
  activation <- function(key) {
    program <- config[[paste0(key, "_function")]]$program
    function(x) {
      if (!is.null(program)) {
        splice_program(program, list(x))$outputs[[1]]
      } else if (config[[key]] %in% activation_names) {
        activated(x, config[[key]])
      } else {
        activation_functions()[[config[[key]]]](x)
      }
    }
  }
  ones <- rep(1, length(config$kernel_size))
  same <- list(size = config$kernel_size, strides = ones, padding = "same", dilation_rate = ones)
  recur <- function(fed, kernel = weights$recurrent) {
    if (rank_of(kernel) == 2) primitive("matmul", fed, kernel) else convolve(fed, kernel, same)
  }
  list(
    activate = activation("activation"), gate = activation("recurrent_activation"), recur = recur,
    weights = weights, resets_after = !isFALSE(config$reset_after)
  )
}

# Each gives the new states. `fed` is the first state after dropout.
cell_steps <- list(
  simple_rnn = function(terms, fed, states, cell) list(cell$activate(terms + cell$recur(fed))),
  lstm = function(terms, fed, states, cell) {
    z <- op_split(terms + cell$recur(fed), 4L, -1)
    carry <- cell$gate(z[[2]]) * states[[2]] + cell$gate(z[[1]]) * cell$activate(z[[3]])
    list(cell$gate(z[[4]]) * cell$activate(carry), carry)
  },
  gru = function(terms, fed, states, cell) {
    given <- op_split(terms, 3L, -1)
    bias <- cell$weights$bias
    kernels <- op_split(cell$weights$recurrent, 3L, -1)
    recurrent <- if (cell$resets_after) {
      op_split(cell$recur(fed) + if (is.null(bias)) 0 else slice_axis(bias, 1, 1, 1), 3L, -1)
    } else {
      lapply(kernels[1:2], cell$recur, fed = fed)
    }
    update <- cell$gate(given[[1]] + recurrent[[1]])
    reset <- cell$gate(given[[2]] + recurrent[[2]])
    past <- if (cell$resets_after) reset * recurrent[[3]] else cell$recur(reset * fed, kernels[[3]])
    list(update * states[[1]] + (1 - update) * cell$activate(given[[3]] + past))
  }
)

# The `program` of `fn(step, states, constants)`, which gives a list of tensors, and the origins of
# the `weights` that it reads, starting with those `known`.
trace_step <- function(x, states, constants, training, fn, what = "a cell", known = list()) {
  forms <- lapply(c(list(first_step(x)), states, constants), function(like) {
    do.call(new_form, value_of(like)$form$shapes)
  })
  with_trace(what, training = training, {
    inputs <- traced_inputs(forms)
    of_states <- 1 + seq_along(states)
    results <- fn(inputs[[1]], inputs[of_states], inputs[-c(1, of_states)])
    emitted <- emit_program(lapply(results, result_tensor, what), known = known)
    refuse_sources(emitted, what)
    if (length(c(the$trace$losses, the$trace$effects)) > 0) {
      abort_input(sprintf("%s can't add a loss or assign to a weight.", capitalized(what)))
    }
    emitted
  })
}

run_loop <- function(body, x, mask, states, constants, backwards, whole) {
  instruction <- list(
    op = "loop", program = body$program, state_count = as.double(length(states)),
    weight_count = as.double(length(body$weights)), go_backwards = backwards,
    return_sequences = whole
  )
  inputs <- c(list(x, mask), states, constants, weight_tensors(body$weights))
  recurred(record(instruction, inputs), states)
}

# A Layer() as a cell. It keeps its traces, so that it still runs after it has been stored.
own_stage <- function(cell) {
  start <- function(x) {
    if (is.null(cell$config$step)) cell$config$step <- trace_own_cell(cell, x)
    first_states_by(cell$config$step$start, x, own_cell_weights(cell))
  }
  run <- function(x, states, backwards, whole) {
    step <- cell$config$step
    trains <- !is.null(step$training_program) && traced_training()
    program <- if (trains) step$training_program else step$program
    body <- list(program = program, weights = own_cell_weights(cell))
    run_loop(body, x, step_mask(x), states, list(), backwards, whole)
  }
  list(start = start, run = run)
}

own_cell_weights <- function(cell) referred_weights(cell$config$step$borrows, parts_of(cell))

first_states_by <- function(program, x, origins) {
  splice_program(program, list(first_step(x)), weight_tensors(origins))$outputs
}

trace_own_cell <- function(cell, x) {
  what <- sprintf("the cell '%s'", cell$name)
  handle <- handle_of(cell)
  members <- members_of(cell) %||% abort_other_shapes(cell)
  start <- trace_step(x, list(), list(), FALSE, what = what, function(step, ...) {
    if (!isTRUE(cell$has_built)) build_custom_layer(cell, members, step)
    rows <- size_of(step, 1)
    if (!is.null(members$get_initial_state)) {
      return(flat_list(members$get_initial_state(batch_size = rows)))
    }
    lapply(as.list(handle$state_size), function(size) {
      op_zeros(c(list(rows), as.list(check_shape(size, arg = "state_size"))))
    })
  })
  states <- first_states_by(start$program, x, start$weights)
  call <- function(step, states, constants) flat_list(handle(step, states))
  first <- trace_step(x, states, list(), FALSE, call, what, start$weights)
  second <- warn_once(trace_step(x, states, list(), TRUE, call, what, first$weights))
  for (origin in second$weights) {
    if (is.na(position_of(origin$layer, parts_of(cell)))) adopt_layer(cell, origin$layer)
  }
  for (part in parts_of(cell)) mark_traced(part$definition)
  compact(list(
    start = start$program, program = first$program,
    training_program = if (!identical(second$program, first$program)) second$program,
    borrows = if (length(second$weights) > 0) weight_references(second$weights, parts_of(cell))
  ))
}
