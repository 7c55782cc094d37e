# Diagnoses 19 diseases of soybeans from a raw table: factors, ordered factors and missing values.
# The data are the Large Soybean set of the UCI repository, as the mlbench package ships them.
library(minnow)

data("Soybean", package = "mlbench")
set.seed(1)
is_held_out <- seq_len(nrow(Soybean)) %in% sample(nrow(Soybean), 183)
held_out <- Soybean[is_held_out, ]

fit <- minnow(Class ~ ., Soybean[!is_held_out, ])
print(fit)

cat("\nThe columns that matter most:\n")
print(head(feature_importance(fit, held_out), 5), digits = 2)

accuracy <- mean(predict(fit, held_out, type = "class") == held_out$Class)
sets <- predict(fit, held_out, type = "set", level = 0.95)
coverage <- mean(sets[cbind(seq_len(nrow(sets)), held_out$Class)])
cat(sprintf("\nHeld-out accuracy: %.1f%%\n", 100 * accuracy))
cat(sprintf(
  "The 95%% sets have %.2f diseases on average, and the true one in %.1f%% of the rows.\n",
  mean(rowSums(sets)), 100 * coverage
))
stopifnot(accuracy > 0.85, coverage > 0.88)
