# A record that changes in place. Its constructor names every field, since none can be added later.
mutable_record <- function(...) {
  record <- list2env(list(...), parent = emptyenv())
  lockEnvironment(record)
  record
}
