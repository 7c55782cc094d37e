# A model's `compiled$slots` holds the optimizer's state: for each weight that has been trained, its
# `layer`, its `name`, and `values`, a named list of float32 bytes.

slot_places <- function(slots, entries) {
  layer_place <- place_finder(lapply(slots, `[[`, "layer"))
  key <- function(weight) paste(layer_place(weight$layer), weight$name)
  match(vapply(entries, key, ""), vapply(slots, key, ""))
}

slots_by_weight <- function(slots, entries) {
  if (length(slots) == 0) {
    return(vector("list", length(entries)))
  }
  # Unless layers were frozen or added, they are in order already.
  keys <- c("layer", "name")
  if (!identical(lapply(slots, `[`, keys), lapply(entries, `[`, keys))) {
    slots <- slots[slot_places(slots, entries)]
  }
  lapply(slots, `[[`, "values")
}

# A weight that is frozen for now keeps the state that it had.
store_slots <- function(slots, entries, values) {
  former <- slots_by_weight(slots, entries)
  merged <- Map(function(entry, new, old) {
    if (length(new %||% old) > 0) {
      list(layer = entry$layer, name = entry$name, values = new %||% old)
    }
  }, entries, values, former)
  compact(merged)
}
