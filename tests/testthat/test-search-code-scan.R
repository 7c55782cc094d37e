test_that("code has the mark that the first release gave it, so that its checkpoints resume", {
  marks <- c(
    "function() k" = "125-2847896357",
    "function() k <- 2 * k" = "134-1049833081",
    "function(b) list(if (b) k <- 1, k)" = "147-2365379369",
    "function() list(k <- 1, k)" = "114-3548769464",
    "function(x) lm(y ~ I(a * k), x)" = "144-1677267774",
    "function() c(1)" = "103-1319594663",
    "function() n <<- n + k" = "135-1137580343",
    "function() { cfg$a <- 5; cfg$b }" = "212-4254028500",
    "function(x) for (k in 1:2) f(x[k])" = "205-294585572",
    "function() quote(k)" = "132-1927192138",
    "function() local(k <- 1) + k" = "116-2381130298",
    "function() with(cfg, a + k)" = "229-1828372864"
  )
  outer <- list(k = 2, c = 3, cfg = list(a = 1, b = 2), n = 0)
  for (text in names(marks)) {
    frame <- list2env(outer, parent = baseenv())
    frame$f <- eval(quote(function(x) x), baseenv())
    expect_identical(fingerprint(eval(str2lang(text), frame)), marks[[text]], label = text)
  }
})
