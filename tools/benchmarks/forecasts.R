# forecaster() beside the seasonal naive forecast, on the end of each of R's own series.
library(minnow)

series <- c(
  mget(inherits = TRUE, c(
    "AirPassengers", "nottem", "co2", "UKgas", "USAccDeaths", "ldeaths", "JohnsonJohnson",
    "UKDriverDeaths", "lynx", "Nile", "sunspot.year", "WWWusage", "LakeHuron", "BJsales", "austres",
    "presidents", "nhtemp", "discoveries", "treering", "sunspot.month"
  )),
  lapply(c(kms = "kms", rear = "rear", VanKilled = "VanKilled"), \(name) Seatbelts[, name]),
  list(DAX = ts(c(EuStockMarkets[, "DAX"])))
)

held_out <- function(values) {
  horizon <- if (frequency(values) > 1) max(frequency(values), 8) else 6
  last <- length(values) - horizon
  first <- min(length(values) - length(values) %/% 8, last)
  up_to <- function(row) window(values, end = time(values)[row])
  set.seed(1)
  seconds <- system.time(model <- forecaster(up_to(first), horizon))[["elapsed"]]
  ahead <- do.call(rbind, lapply(unique(round(seq(first, last, length.out = 10))), function(row) {
    cbind(predict(model, up_to(row)), actual = values[row + seq_len(horizon)])
  }))
  ahead <- na.omit(ahead)
  c(
    ratio = mean(abs(ahead$fit - ahead$actual)) / mean(abs(ahead$naive - ahead$actual)),
    coverage = mean(ahead$actual >= ahead$lwr & ahead$actual <= ahead$upr), seconds = seconds
  )
}

results <- t(vapply(series, held_out, numeric(3)))
print(round(results, 2))
cat(sprintf(
  "Error: %.2f of the naive forecast's, and lower on %d of %d. 90%% intervals held %.0f%%.\n",
  exp(mean(log(results[, "ratio"]))), sum(results[, "ratio"] < 1), nrow(results),
  100 * mean(results[, "coverage"])
))
