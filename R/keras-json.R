#' A model's architecture as JSON
#'
#' The text is Keras's description of the layers, without weights or what `compile()` added. It also
#' has minnow's own, with the traces of what was [written in R][tracing], which is used unless you
#' have changed Keras's. `model_to_yaml()` gives the same text, since JSON is YAML, and
#' `model_from_yaml()` reads only that.
#'
#' @param object,model A model.
#' @param json,yaml The text, which may be in lines.
#' @param filepath A path. With `NULL`, `save_model_config()` returns the text.
#' @param overwrite Whether to replace a file that is there.
#' @param custom_objects As in [with_custom_object_scope()].
#' @return The text, or a model with fresh weights. With a path, `save_model_config()` returns
#'   `model`, invisibly.
#' @examples
#' model <- keras_model_sequential(4) |> layer_dense(2)
#' model_from_json(model_to_json(model))
#' @export
model_to_json <- function(object) {
  model <- model_state(object)
  own <- list(format = keras_notes_format, parts = describe_architecture(parts_of(model)))
  described <- tryCatch(to_keras(model), minnow_file_error = function(error) NULL)
  to_json(c(described, list(minnow = own)))
}

#' @rdname model_to_json
#' @export
model_from_json <- function(json, custom_objects = NULL) {
  if (!is.character(json) || anyNA(json)) abort_argument("json", "text", json)
  refuse <- function(error) {
    abort_input("This is not a model's description in JSON.", lines_of(conditionMessage(error))[1])
  }
  bytes <- charToRaw(as_utf8(paste(json, collapse = "\n")))
  described <- tryCatch(parse_member(bytes), error = refuse)
  own <- tryCatch(own_architecture(described), simpleError = refuse)
  if (!is.null(own)) {
    return(with_fresh_weights(own))
  }
  with_custom_object_scope(custom_objects, object_from_keras(described))
}

# NULL if the text has none, or says something else to Keras.
own_architecture <- function(described) {
  own <- described$minnow
  if (!isTRUE(own$format <= keras_notes_format)) {
    return(NULL)
  }
  parts <- build_architecture(own$parts)
  model <- parts[[length(parts)]]
  if (identical(keras_description(model)$config, described$config)) model
}

#' @rdname model_to_json
#' @export
model_to_yaml <- function(object) model_to_json(object)

#' @rdname model_to_json
#' @export
model_from_yaml <- function(yaml, custom_objects = NULL) model_from_json(yaml, custom_objects)

#' @rdname model_to_json
#' @export
save_model_config <- function(model, filepath = NULL, overwrite = FALSE) {
  json <- model_to_json(model)
  if (is.null(filepath)) {
    return(json)
  }
  engine_write_file(check_new_file(filepath, overwrite), list(charToRaw(enc2utf8(json))))
  invisible(model)
}

#' @rdname model_to_json
#' @export
load_model_config <- function(filepath, custom_objects = NULL) {
  path <- check_model_path(filepath)
  lines <- with_file_errors(path, {
    check_is_file(path)
    readLines(path, warn = FALSE, encoding = "UTF-8")
  })
  model_from_json(sub("^\ufeff", "", lines), custom_objects)
}
