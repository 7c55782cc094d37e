# What the rest of the package needs to know of each kind of loss and metric.

# What each loss, or the metric of the same kind, takes as targets, if not any values.
loss_targets <- list(
  sparse_categorical_crossentropy = "class_numbers", categorical_crossentropy = "one_hot",
  binary_crossentropy = "binary", poisson = "counts", mean_absolute_percentage_error = "divisors"
)

takes_targets <- function(loss, targets) any(loss_targets[[loss$kind]] == targets)

takes_class_numbers <- function(loss) any(loss_targets[[loss$kind]] == "class_numbers")

is_multiclass <- function(loss) any(loss_targets[[loss$kind]] == c("class_numbers", "one_hot"))

is_binary <- function(loss) any(loss_targets[[loss$kind]] == "binary")

is_crossentropy <- function(loss) is_multiclass(loss) || is_binary(loss)

# An "accuracy" that "picks" takes the highest unit for the class, and one that "follows_head" does
# so only where the units share a class. A metric is undefined without the rows that it "needs". It
# "rises" as the model improves, and it may count the "positives" at a threshold.
metric_traits <- list(
  accuracy = c("accuracy", "rises", "picks", "follows_head"),
  categorical_accuracy = c("accuracy", "rises", "picks"),
  sparse_categorical_accuracy = c("accuracy", "rises"),
  label_accuracy = c("accuracy", "rises", "compares_each_unit"),
  binary_accuracy = c("accuracy", "rises", "counts_each_unit", "compares_each_unit"),
  precision = c("positives", "rises", "needs_positives"),
  recall = c("positives", "rises", "needs_positives"),
  auc = c("positives", "rises", "needs_positives", "needs_negatives"),
  true_positives = c("positives", "rises"), true_negatives = c("positives", "rises"),
  false_positives = "positives", false_negatives = "positives"
)

has_trait <- function(metric, trait) any(metric_traits[[metric$kind]] == trait)
