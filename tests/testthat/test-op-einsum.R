set.seed(1)

# The definition: a sum over every combination of indices.
plain_einsum <- function(inputs, output, operands) {
  labels <- strsplit(inputs, "")
  sizes <- tapply(unlist(lapply(operands, dim)), unlist(labels), max)
  grid <- as.matrix(expand.grid(lapply(sizes, seq_len)))
  factors <- Map(operands, labels, f = function(x, own) {
    x[t(pmin(t(grid[, own, drop = FALSE]), dim(x)))]
  })
  kept <- as.data.frame(grid[, strsplit(output, "")[[1]], drop = FALSE])
  terms <- Reduce(`*`, factors)
  if (length(kept) == 0) {
    return(sum(terms))
  }
  array(tapply(terms, kept, sum), unname(lengths(lapply(kept, unique))))
}

test_that("random subscripts give the sum that they define", {
  withr::local_seed(1)
  sizes <- c(a = 2, b = 3, c = 4, d = 2, e = 1)
  for (trial in 1:40) {
    labels <- replicate(sample(3, 1), sample(names(sizes), sample(3, 1), TRUE), simplify = FALSE)
    operands <- lapply(labels, \(own) array(runif(prod(sizes[own])), unname(sizes[own])))
    used <- unique(unlist(labels))
    output <- paste(sample(used, sample(0:length(used), 1)), collapse = "")
    inputs <- vapply(labels, paste, "", collapse = "")
    subscripts <- paste0(paste(inputs, collapse = ","), "->", output)
    expected <- plain_einsum(inputs, output, operands)
    expect_each_close(do.call(op_einsum, c(subscripts, operands)), expected, subscripts)
  }
})

test_that("ellipses, implicit outputs and axes of length 1 follow NumPy", {
  w <- spread(-1, 1, c(4, 2))
  expect_ops(x = spread(-1, 1, c(3, 2, 4)), list(
    pairs = list(
      \(x) op_einsum("bik, bjk -> bij", x, x^2),
      \(x) plain_einsum(c("bik", "bjk"), "bij", list(x, x^2))
    ),
    ellipsis = list(
      \(x) op_einsum("...k,kA", x, w), \(x) plain_einsum(c("bik", "ka"), "bia", list(x, w))
    ),
    broadcast = list(
      \(x) op_einsum("...k,...k->...", x, t(w)), \(x) plain_einsum(c("bik", "ki"), "bi", list(x, w))
    ),
    units = list(
      \(x) op_einsum("bik,ik->bi", x, t(w[, 1])),
      \(x) plain_einsum(c("bik", "ik"), "bi", list(x, t(w[, 1])))
    )
  ))
  expect_each_close(op_einsum("ji", w), t(w))
  expect_identical(op_einsum("ii", rbind(1:2, 3:4)), 5L)
  expect_open_axis(\(x) op_einsum("bik,bjk,bjl->bil", x, x, x))
})

test_that("no tensor is larger than a matmul needs", {
  sizes <- NULL
  largest <- function(x) {
    y <- op_einsum("bi,oj,ij->bo", x, matrix(1, 7, 5), matrix(1, 6, 5))
    sizes <<- lapply(values_behind(list(value_of(y))), \(value) shape_in(value$form))
    y
  }
  expect_each_close(in_layer(largest, matrix(1, 2, 6)), matrix(30, 2, 7))
  expect_identical(max(lengths(sizes)), 2L)
})

test_that("axes are split, reordered and merged by name", {
  expect_op(
    \(x) op_rearrange(x, "b (h two) c -> b h 1 (c two)", two = 2),
    \(x) by_index(c(3, 3, 1, 4), \(b, h, one, k) x[b, 2 * h - k %% 2, (k + 1) %/% 2]),
    spread(-1, 1, c(3, 6, 2)), "rearrange"
  )
  expect_open_axis(\(x) op_rearrange(x, "b (s two) c -> b (two c) s", two = 2), lengths = c(4, 6))
})

test_that("notation that does not suit the tensors is refused", {
  m <- diag(2)
  expect_refusal(op_einsum("ij,jk", m), "is for 2 tensors, not 1")
  expect_refusal(op_einsum("ijk", m), "don't suit a tensor of shape (2, 2)")
  expect_refusal(op_einsum("ij->k", m), "Each label after `->`")
  expect_refusal(op_einsum("i-j", m), "`subscripts`")
  expect_refusal(op_einsum("ij,j", m, 1:3), "the lengths 2, 3")
  expect_refusal(op_rearrange(m, "a b -> a"), "`pattern`")
  expect_refusal(op_rearrange(m, "(a c) b -> a b c"), "all but one of `a`, `c`")
  expect_refusal(op_rearrange(m, "(a c) b -> a b c", a = 3), "can't be split")
})
