# Writes some images and both networks' logits, for resnet_logits.py to check.
#   Rscript resnet_logits.R FOLDER
library(minnow)
folder <- commandArgs(trailingOnly = TRUE)
paths <- c(
  file.path(R.home("doc"), "html", "logo.jpg"), "tests/testthat/fixtures/images/odd/plain.jpg"
)
x <- generator_next(image_dataset_from_files(paths, image_size = c(224, 200), verbose = FALSE))
write_rows <- function(values, name) writeBin(c(aperm(values)), file.path(folder, name))
write_rows(x, "images")
for (depth in c(18, 50)) {
  model <- application_resnet(depth, input_shape = dim(x)[-1], classifier_activation = NULL)
  write_rows(predict(model, x), depth)
}
