# Python's pickles, of protocols 2 to 5, as plain data. Nothing that a file names is ever called.
#
# Strings, numbers and None become R's, and a tuple a list. Any other object is an environment,
# since the file may fill it after it has been referred to. That has perhaps a `class` (a name), the
# `arguments` that made it and its `state`, and gives its items by pickled_items().

read_pickle <- function(bytes) {
  codes <- as.integer(bytes)
  if (length(codes) < 3 || codes[1] != 0x80) stop("It is not a pickle of protocol 2 or later.")
  machine <- pickle_machine(bytes, codes)
  actions <- pickle_actions(machine)
  repeat {
    code <- machine$number(1)
    if (code == utf8ToInt(".")) {
      return(machine$pop())
    }
    (actions[[code + 1]] %||% stop(sprintf("It has the unknown pickle code %d.", code)))()
  }
}

pickled_items <- function(object) if (is.environment(object)) do.call(c, object$chunks)

# A dictionary as a named list.
pickled_dictionary <- function(object) {
  items <- pickled_items(object)
  is_key <- seq_along(items) %% 2 == 1
  keys <- unlist(items[is_key])
  if (is.numeric(keys)) keys <- whole(keys)
  stats::setNames(as.list(items[!is_key]), as.character(keys))
}

pickled_object <- function(...) list2env(list(chunks = list(), ...), parent = emptyenv())

pickle_machine <- function(bytes, codes) {
  at <- size <- 0
  stack <- list()
  marks <- numeric()
  advance <- function(count) {
    if (at + count > length(codes)) stop("It is cut short.")
    at <<- at + count
    at - count + seq_len(count)
  }
  pop_many <- function(count) {
    if (!isTRUE(count >= 0 && count <= size)) stop("Its pickle is damaged.")
    size <<- size - count
    stack[size + seq_len(count)]
  }
  pop <- function() pop_many(1)[[1]]
  push <- function(value) {
    force(value)
    stack[size <<- size + 1] <<- list(value)
    invisible(value)
  }
  top <- function() push(pop())
  append <- function(items) {
    force(items)
    object <- top()
    if (!is.environment(object)) stop("Its pickle is damaged.")
    object$chunks[[length(object$chunks) + 1]] <- items
  }
  # A run of small integers that fills a list is read at once: IMDB has twelve million.
  mark <- function() {
    run <- integer_run(codes, at + 1)
    if (isTRUE(codes[run$end] == utf8ToInt("e"))) {
      at <<- run$end
      append(run$values)
    } else {
      marks <<- c(size, marks)
    }
  }
  pop_marked <- function() {
    on.exit(marks <<- marks[-1])
    pop_many(size - marks[1])
  }
  list(
    raw = function(count) bytes[advance(count)],
    number = function(width) sum(codes[advance(width)] * 256^(seq_len(width) - 1)),
    push = push, pop = pop, pop_many = pop_many, top = top, append = append, mark = mark,
    pop_marked = pop_marked
  )
}

# The integers from `at` on, of one, two or four bytes, and the place where they `end`.
integer_run <- function(codes, at, sizes = integer_sizes) {
  # Python appends at most 1000 at a time.
  places <- numeric(1001)
  for (count in 1:1001) {
    size <- sizes[codes[at] + 1L]
    if (is.na(size)) break
    places[count] <- at
    at <- at + size
  }
  places <- places[places > 0]
  widths <- sizes[codes[places] + 1L] - 1
  values <- codes[places + 1] + (widths > 1) * 256 * codes[places + 2]
  long <- places[widths == 4]
  values[widths == 4] <- values[widths == 4] + 2^16 * codes[long + 3] +
    2^24 * (codes[long + 4] - 256 * (codes[long + 4] > 127))
  list(values = values, end = at)
}

# With their codes.
integer_sizes <- replace(rep(NA, 256), utf8ToInt("KMJ") + 1, c(2, 3, 5))

# A function for each code, at its value plus 1.
pickle_actions <- function(m) {
  memo <- utils::hashtab()
  put <- function(key) utils::sethash(memo, as.double(key), m$top())
  get <- function(key) m$push(utils::gethash(memo, as.double(key)))
  signed <- function(width) {
    bytes <- as.integer(m$raw(width))
    m$push(sum((bytes - 256 * (seq_len(width) == width & bytes > 127)) * 256^(seq_len(width) - 1)))
  }
  text <- function(width) m$push(`Encoding<-`(rawToChar(m$raw(m$number(width))), "UTF-8"))
  bytes <- function(width) m$push(m$raw(m$number(width)))
  # Python 2 has one type for both.
  text_or_bytes <- function(width) {
    found <- m$raw(m$number(width))
    m$push(if (any(found == 0)) found else `Encoding<-`(rawToChar(found), "UTF-8"))
  }
  line <- function() {
    found <- raw()
    while ((byte <- m$raw(1)) != 10) found[length(found) + 1] <- byte
    rawToChar(found)
  }
  instance <- function() {
    parts <- m$pop_many(2)
    m$push(pickled_object(class = parts[[1]], arguments = parts[[2]]))
  }
  build <- function() {
    parts <- m$pop_many(2)
    if (is.environment(parts[[1]])) parts[[1]]$state <- parts[[2]]
    m$push(parts[[1]])
  }
  container <- function() m$push(pickled_object())
  append_marked <- function() m$append(m$pop_marked())
  actions <- list(
    `80` = \() m$raw(1), `95` = \() m$raw(8), `28` = m$mark,
    `4e` = \() m$push(NULL), `88` = \() m$push(TRUE), `89` = \() m$push(FALSE),
    `4b` = \() m$push(m$number(1)), `4d` = \() m$push(m$number(2)), `4a` = \() signed(4),
    `8a` = \() signed(m$number(1)), `47` = \() m$push(readBin(m$raw(8), 0, endian = "big")),
    `8c` = \() text(1), `58` = \() text(4), `43` = \() bytes(1), `42` = \() bytes(4),
    `55` = \() text_or_bytes(1), `54` = \() text_or_bytes(4),
    `29` = \() m$push(list()), `85` = \() m$push(m$pop_many(1)), `86` = \() m$push(m$pop_many(2)),
    `87` = \() m$push(m$pop_many(3)), `74` = \() m$push(m$pop_marked()),
    `5d` = container, `7d` = container, `65` = append_marked, `75` = append_marked,
    `61` = \() m$append(m$pop_many(1)), `73` = \() m$append(m$pop_many(2)),
    `71` = \() put(m$number(1)), `72` = \() put(m$number(4)), `94` = \() put(utils::numhash(memo)),
    `68` = \() get(m$number(1)), `6a` = \() get(m$number(4)),
    `63` = \() m$push(paste(line(), line(), sep = ".")),
    `93` = \() m$push(paste(Filter(is_string, m$pop_many(2)), collapse = ".")),
    `52` = instance, `81` = instance, `62` = build
  )
  replace(vector("list", 256), strtoi(names(actions), 16) + 1, actions)
}
