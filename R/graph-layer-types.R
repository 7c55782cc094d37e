# What the package knows of each kind of layer, beyond the settings that a layer stores.
#
# A kind needs no entry while the defaults suit it. Otherwise its own file calls define_layer(),
# beside its layer_*() function. Stored layers hold only their `kind`, so an entry can change.

new_layer_type <- function(
    # function(x, config, weights), for a layer that is written on primitives. `x` is a traced
    # tensor, or a list of them if the layer `merges`. See R/layers-composed.R.
    compute = NULL,
    # function(config, shape) for a named list of new_weight(), in Keras's order. `shape` is that of
    # a sample of `x`.
    weights = NULL,
    # function(config, shape) for its settings, where the shapes of the first call complete them.
    settle = NULL,
    # function(config, shapes): whether `compute` is needed, where the engine has the kind too.
    composed_if = function(config, shapes) TRUE,
    # The number of axes that the samples of `x` must have before their channels.
    spatial_axes = NULL,
    # Whether the result of `compute` "keeps" the mask of its input, "drops" it, or has its "own".
    mask = if (keras_drops_mask) "drops" else "keeps",
    # The stem of automatic names, if that is not the kind.
    name_stem = NULL,
    # function(config) for its title in a diagram, if that is not the kind.
    title = NULL,
    # Its weights do not depend on its input, so they can be set and stored before it is called.
    builds_early = FALSE,
    # Whether fit() can change its weights, if it has any.
    learns = TRUE,
    # It moves pixels at random, and as in Keras, does so in a direct call too.
    augments = FALSE,
    # It does something else in training. Layers that augment or recur need not say so.
    trains_otherwise = FALSE,
    # It takes a list of tensors.
    merges = FALSE,
    # Its list is of images and perhaps their labels, which Keras takes by name.
    takes_labels = FALSE,
    # layer_bidirectional() can wrap it.
    is_recurrent = FALSE,
    # The first axis of its samples is their steps, of which it takes any number.
    reads_steps = is_recurrent,
    # It gives the values of its input to the first of its `sublayers`.
    hands_on = FALSE,
    # It acts on each step alone, so layer_time_distributed() only passes it on.
    is_stepwise = FALSE,
    # function(config): whether it starts a mask.
    makes_mask = NULL,
    # Each feature keeps its place and its meaning, so the names of columns and classes pass on.
    keeps_features = FALSE,
    # It keeps the `columns` that it was given.
    holds_columns = FALSE,
    # It only rearranges its values.
    reshapes = FALSE,
    # It takes strings.
    reads_text = FALSE,
    # function(layer, x, arg, least_steps) for the table that the engine gets in their place.
    text_table = NULL,
    # function(layer, shapes) for the shape of that table's samples, if it takes more than a string.
    text_shape = NULL,
    # A direct call computes on the array as it is, which need not be a batch.
    takes_any_array = FALSE,
    # function(config) for the number of different tokens that it takes.
    token_count = NULL,
    # function(config) for the activation that made its values: "linear" if they have no bounds,
    # "unknown", or NULL if they are of its input's kind.
    activation = if (is.null(compute)) default_activation else composed_activation,
    # It scales or adds up its inputs, so that probabilities may cease to be such.
    changes_range = FALSE,
    # function(layer) for the `mean` and `variance` that it standardizes by, if it does.
    moments = NULL,
    # function(layer, value): whether steps of padding may no longer have that value after it.
    moves_padding = NULL,
    # Without a mask, each further step of padding changes its result. So it does if it recurs.
    sums_steps = FALSE,
    # function(config, shape): whether it keeps a mask, but mixes masked steps into the others.
    spans_steps = NULL,
    # function(config) for the number of categories that it encodes. It leaves out any others.
    categories = NULL,
    # Without a mask, one step of padding gives the same result as many.
    picks_step = FALSE,
    # function(config) for the one input shape that it takes, or NULL while that is unknown.
    input_shape = NULL,
    # function(layer, ...) of traced tensors and the further arguments of a call: R/graph-calls.R.
    call = NULL,
    # function(layer): whether the engine has its weights, and runs a call without such arguments.
    runs_in_engine = function(layer) FALSE,
    # function(layer, object) in place of a call, for a layer that only stands for others.
    delegate = NULL,
    # The functions of its handle that `$` gives by name, besides those of all layers.
    methods = NULL,
    # function(layer, data, steps), for adapt().
    adapt = NULL,
    # The names of the settings that come from the training data, and so go with a model's weights.
    statistics = NULL,
    # function(layer, statistics) that puts those of other weights in place, if it can.
    take_statistics = NULL,
    # function(layer) for what get_config() gives, where its settings are not enough to make it
    # again, and function(config) that does so.
    arguments = NULL, remake = NULL,
    # function(layer, data), for a layer that the engine never runs.
    run_in_r = NULL,
    # The function that makes each of its classes in Keras, of which the first is written. For the
    # kind "random_zoom", the default is c(RandomZoom = "layer_random_zoom").
    keras = NULL,
    # function(config, layer) and function(config, class), for settings that Keras spells otherwise.
    to_keras = NULL, from_keras = NULL,
    # The groups that share its weights equally in Keras's files, or function(layer) for them.
    keras_groups = "",
    # function(layer) for the group of each of its `sublayers` there, if Keras has those too.
    keras_within = NULL,
    # function(config) for the names of the weights that have no axis in Keras.
    keras_scalars = NULL,
    # function(layer) for the weight of an inner layer that Keras's files repeat before its own.
    keras_repeats = NULL,
    # Its class in Keras takes the argument `trainable`.
    keras_trainable = TRUE,
    # Keras has nothing like it, so only minnow loads a .keras file that has it.
    keras_lacks = FALSE,
    # In Keras, it passes no mask on.
    keras_drops_mask = FALSE,
    # In Keras, it counts masked steps as data, where minnow skips them.
    keras_ignores_mask = FALSE) {
  mget(names(formals()))
}

# A program can compute anything, so probabilities that go in need not come out as such.
default_activation <- function(config) {
  if (is.null(config[["program"]]) && is.null(config[["activation_function"]])) {
    return(config[["activation"]])
  }
  # Those that give probabilities need no warning, but have no logits as a sigmoid does.
  name <- config[["activation_function"]]$keras
  is_telling <- !is.null(name) && !name %in% c("hard_sigmoid", "sparse_sigmoid", "sparsemax")
  config[["last_activation"]] %||% if (is_telling) name else "unknown"
}

composed_activation <- function(config) default_activation(config[names(config) != "program"])

traced_token_count <- function(config) config$token_count %||% Inf

# Each type is a variable of the package, so that R loads only those that a session uses.
type_prefix <- "layer type "

used_layer_types <- new.env(parent = emptyenv())

defined_layer_type <- function(kind) topenv()[[paste0(type_prefix, kind)]]

defined_kinds <- function() {
  names <- names(topenv())
  substring(names[startsWith(names, type_prefix)], nchar(type_prefix) + 1)
}

default_layer_type <- new_layer_type()

define_layer <- function(kind, ...) {
  if (!is.null(defined_layer_type(kind))) stop("The layer ", kind, " is defined twice.")
  assign(paste0(type_prefix, kind), new_layer_type(...), topenv())
}

# A layer that has a form for each number of axes of space. Each name has a %d for that number.
define_spatial <- function(axes, kind, class, maker, ...) {
  define_layer(
    sprintf(kind, axes),
    keras = stats::setNames(sprintf(maker, axes), sprintf(class, axes)), spatial_axes = axes, ...
  )
}

layer_type <- function(kind) {
  type <- used_layer_types[[kind]]
  if (is.null(type)) {
    type <- used_layer_types[[kind]] <- defined_layer_type(kind) %||% default_layer_type
  }
  type
}

# A layer of any kind whose settings hold a `program` of primitives is run as that.
kind_in_engine <- function(layer) {
  is_program <- !is.null(layer$config[["program"]]) || layer$kind == "custom" || traces_call(layer)
  if (is_program) "program" else layer$kind
}

runs_in_r <- function(layer) !is.null(layer_type(layer$kind)$run_in_r)

makes_mask <- function(layer) {
  test <- layer_type(layer$kind)$makes_mask
  !is.null(test) && test(layer$config)
}

# The `compute` of a layer that is `change(x, config)` in training, and otherwise does nothing.
in_training <- function(change) {
  function(x, config, weights) if (traced_training()) change(x, config) else x
}
