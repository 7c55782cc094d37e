# What the rest of the package needs to know of each kind of loss and metric.

# What each loss, or the metric of the same kind, takes as targets, if not any values.
loss_targets <- list(
  sparse_categorical_crossentropy = "class_numbers", categorical_crossentropy = "one_hot",
  binary_crossentropy = "binary", poisson = "counts", mean_absolute_percentage_error = "divisors",
  categorical_generalized_cross_entropy = "class_numbers", categorical_hinge = "one_hot",
  categorical_focal_crossentropy = "one_hot", binary_focal_crossentropy = "binary", dice = "binary",
  tversky = "binary", mean_squared_logarithmic_error = "counts", hinge = "signs",
  squared_hinge = "signs", circle = "any_shape", ctc = "any_shape"
)

# The last activations that suit a loss, where not all do and it has no `from_logits`.
loss_activations <- list(
  dice = c("sigmoid", "softmax", "hard_sigmoid"), tversky = c("sigmoid", "softmax", "hard_sigmoid"),
  kl_divergence = c("softmax", "sparsemax"), hinge = c("linear", "tanh", "softsign", "hard_tanh"),
  squared_hinge = c("linear", "tanh", "softsign", "hard_tanh")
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
  false_positives = "positives", false_negatives = "positives",
  top_k_categorical_accuracy = "rises", sparse_top_k_categorical_accuracy = "rises",
  f1_score = c("rises", "needs_rows"), fbeta_score = c("rises", "needs_rows"),
  r2_score = c("rises", "needs_rows"), iou = "rises", mean_iou = "rises",
  binary_iou = "rises", one_hot_iou = "rises", one_hot_mean_iou = "rises",
  cosine = "rises", pearson_correlation = "rises", concordance_correlation = "rises",
  precision_at_recall = c("positives", "rises"), recall_at_precision = c("positives", "rises"),
  sensitivity_at_specificity = c("positives", "rises"),
  specificity_at_sensitivity = c("positives", "rises")
)

has_trait <- function(metric, trait) any(metric_traits[[metric$kind]] == trait)
