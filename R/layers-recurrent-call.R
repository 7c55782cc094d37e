# A traced call of a recurrent layer: its states, its direction and its masks.

# The `call` of every recurrent layer with one direction.
recur_over_steps <- function(layer, sequences, initial_state = NULL) {
  # keras 2 also takes the states in a list after the input.
  given <- lapply(c(flat_list(sequences), compact(flat_list(initial_state))), as_traced)
  one_or_all(run_direction(layer, stages_of(layer), given[[1]], given[-1], layer$config))
}

# Gives the output, and any states that the layer returns. A stack runs one cell after another.
run_direction <- function(layer, stages, x, given, config) {
  backwards <- config$go_backwards
  require_steps(x, c(3, Inf))
  input_mask <- step_mask(x)
  mask <- if (backwards) op_flip(input_mask, 2) else input_mask
  masked <- function(y, mask) primitive("with_mask", y, extend_axes(mask, rank_of(y) - 2))
  last <- list()
  for (i in seq_along(stages)) {
    first <- first_states(layer, stages[[i]]$start(x), given, length(last))
    whole <- config$return_sequences || i < length(stages)
    result <- stages[[i]]$run(x, first, backwards && i == 1, whole)
    x <- if (whole) masked(result$output, mask) else result$output
    last <- c(last, result$states)
  }
  if (length(given) > length(last)) abort_state_count(layer, given)
  if (isTRUE(config$stateful)) remember_states(layer, last)
  if (isTRUE(config$zero_output_for_mask)) {
    kept <- if (whole) mask else slice_axis(mask, 2, size_of(mask, 2) - 1, 1)
    x <- x * extend_axes(kept, rank_of(x) - 2)
  }
  if (whole) x <- masked(x, if (isTRUE(config$keeps_mask_order)) input_mask else mask)
  c(list(x), if (isTRUE(config$return_state)) last)
}

# In place of a stage's `usual` states, which follow `earlier` ones of other stages.
first_states <- function(layer, usual, given, earlier) {
  places <- earlier + seq_along(usual)
  if (length(given) == 0) {
    return(if (isTRUE(layer$config$stateful)) recalled_states(layer, usual, places) else usual)
  }
  if (length(given) < max(places)) abort_state_count(layer, given)
  Map(function(state, like) {
    if (!identical(static_shape(state)[-1], static_shape(like)[-1])) {
      abort_input(sprintf(
        "Layer '%s' has a state of shape %s, but `initial_state` gives it %s.", layer$name,
        format_shape(static_shape(like)), format_shape(static_shape(state))
      ))
    }
    stretch_to(state, sizes_of(like))
  }, given[places], usual)
}

abort_state_count <- function(layer, given) {
  abort_input(
    sprintf("Layer '%s' can't start from %s.", layer$name, counted(length(given), "state")),
    "`initial_state` has two for each LSTM, and one for each GRU or simple cell, in each direction."
  )
}
