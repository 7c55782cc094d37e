# Which outer variables a piece of the user's code uses.
#
# A checkpoint's marks are made from exactly these, so the rules are part of its format. codetools
# misses formulas, dots, and a variable that is read and then assigned. globals misses one that is
# assigned in only one branch. Neither tells which field of a list is assigned.

new_code_uses <- function() {
  mutable_record(
    # The names that are used before the code gives them a value of its own.
    read = character(), called = character(),
    # Those `called` that the first release saw: not the ones on the right of `a$b <-` or `a[i] <-`.
    marked = character(),
    # By variable, the field that is changed, or "" for the whole. `outer` has those set by `<<-`.
    assigned = character(), outer = NULL,
    # The names that are given as strings to the `readers_by_name`.
    spelled = NULL, options = NULL, envvars = NULL
  )
}

readers_by_name <- c(
  get = "spelled", get0 = "spelled", match.fun = "spelled", do.call = "spelled",
  getOption = "options", Sys.getenv = "envvars"
)

scan_code <- function(code) {
  uses <- new_code_uses()
  if (is.function(code)) code <- call("function", formals(code), body(code))
  scan_expression(code, character(), uses)
  uses
}

# Returns the names that are `bound` afterwards.
scan_expression <- function(code, bound, uses) {
  if (is.name(code)) {
    name <- sub("^\\.\\.[0-9]+$", "...", as.character(code))
    uses$read <- union(uses$read, setdiff(name, c(bound, "")))
  }
  if (!is.call(code)) {
    return(bound)
  }
  scan <- function(parts, known = bound) {
    for (i in seq_along(parts)) known <- scan_expression(parts[[i]], known, uses)
    known
  }
  parts <- as.list(code)
  head <- if (is.name(code[[1]])) as.character(code[[1]]) else ""
  callee <- setdiff(head, c(bound, ""))
  uses$called <- union(uses$called, callee)
  uses$marked <- union(uses$marked, callee)
  if (head %in% names(readers_by_name) && is_string(parts[2][[1]])) {
    kind <- readers_by_name[[head]]
    uses[[kind]] <- union(uses[[kind]], parts[[2]])
  }
  switch(head,
    `::` = ,
    `:::` = bound,
    `$` = ,
    `@` = scan(parts[2]),
    `function` = intersect(
      scan(c(as.list(code[[2]]), parts[3]), c(bound, names(code[[2]]))), bound
    ),
    `for` = scan(parts[4], c(scan(parts[3]), as.character(code[[2]]))),
    `if` = intersect(scan(parts[2:3]), scan(parts[-c(1, 3)])),
    `<-` = ,
    `=` = ,
    `<<-` = scan_assignment(code[[2]], head == "<<-", scan(parts[3]), uses),
    scan(if (nzchar(head)) parts[-1] else parts)
  )
}

scan_assignment <- function(target, is_outer, bound, uses) {
  marked <- uses$marked
  # This scans the right side.
  force(bound)
  if (is.call(target)) {
    uses$marked <- marked
    scan_expression(target, bound, uses)
  }
  field <- ""
  root <- target
  while (is.call(root)) {
    field <- if (identical(root[[1]], quote(`$`))) as.character(root[[3]]) else ""
    root <- root[[2]]
  }
  name <- as.character(root)
  if (is_outer || nzchar(field)) uses$assigned <- c(uses$assigned, stats::setNames(field, name))
  if (is_outer) uses$outer <- c(uses$outer, name)
  if (is_outer) bound else union(bound, name)
}
