# A table with a response of each kind, all driven by the same predictors.
family_data <- function(n = 120, seed = 1) {
  withr::local_seed(seed)
  data <- data.frame(
    a = rnorm(n), b = 1000 + 50 * runif(n), group = factor(sample(c("p", "q", "r"), n, TRUE)),
    w = sample(1:4, n, TRUE), exposure = runif(n, 0.5, 4)
  )
  link <- 0.8 * data$a + (data$b - 1025) / 50 + 0.5 * (data$group == "q")
  data$number <- 5000 + 300 * (link + rnorm(n))
  data$count <- rpois(n, data$exposure * exp(link))
  data$amount <- rgamma(n, 3) * exp(link) * 1e4
  data$claim <- data$amount * (data$count > 0)
  data$flag <- runif(n) < plogis(link)
  data$wins <- rbinom(n, 6, plogis(link))
  data$grade <- cut(link + rlogis(n), c(-Inf, -1, 0, 1.5, Inf), letters[4:1], ordered_result = TRUE)
  data$kind <- factor(data$grade, ordered = FALSE)
  data$time <- ceiling(10 * rexp(n, exp(link)))
  data$event <- rbinom(n, 1, 0.8)
  data
}

family_responses <- function(data, weights = data$w, offset = log(data$exposure)) {
  with_family <- function(y, family) new_response(y, family, weights, offset)
  list(
    gaussian = with_family(data$number, "auto"), binomial = with_family(data$flag, "auto"),
    trials = with_family(cbind(data$wins, 6 - data$wins), binomial),
    multinomial = new_response(data$kind, "auto", weights),
    ordinal = with_family(data$grade, "auto"),
    three = with_family(pmin(as.integer(data$grade), 3), "ordinal"),
    two = with_family(as.integer(data$flag), "ordinal"),
    poisson = with_family(data$count, poisson()), gamma = with_family(data$amount, Gamma("log")),
    tweedie = with_family(data$claim, family_tweedie(1.3)),
    quantile = with_family(data$number, "quantile"),
    cox = with_family(survival::Surv(data$time + seq_len(nrow(data)) / 1000, data$event), "auto"),
    custom = with_family(data$count, function(y_true, y_pred) exp(y_pred) - y_true * y_pred)
  )
}

linear_fit <- function(formula, data, ...) {
  withr::local_seed(1)
  minnow(formula, data, ..., hidden = integer(), penalty = 0, folds = 2, verbose = 0)
}

small_fit <- function(formula, data, ...) {
  withr::local_seed(1)
  minnow(formula, data, ..., effort = "quick", hidden = 8, folds = 2, verbose = 0)
}
