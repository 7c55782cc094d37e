# Writes samples and what the encoders make of them, for encoder_outputs.py to check.
#   Rscript encoder_outputs.R FOLDER
library(minnow)
options(keras.verbose = 0)
folder <- commandArgs(trailingOnly = TRUE)
set.seed(1)

lines <- janeaustenr::emma
scripts <- c(1:0x24f, 0x300:0x45f, 0x621:0x655, 0x901:0x939, 0x2000:0x2064, 0x3000:0x30ff, 0xac00)
texts <- c(
  "", " \t\n", "Cr\u00e8me br\u00fbl\u00e9e, s'il pla\u00eet!", "\u6771\u4eac\u306b\u884c\u304f ok",
  "\u039f\u0394\u039f\u03a3 \u0130stanbul Stra\u00dfe", "a[SEP]b [MASK] [cls] [ABC]",
  "$3.50+x^2 \U1f600", "zero\u200bwidth\u00a0and soft\u00adhyphen", strrep("a", 100:101),
  paste(lines[100:160], collapse = " "), lines[200:220],
  replicate(500, intToUtf8(sample(c(scripts, rep(32, 500)), 12))), lines[1:10000]
)
minilm <- application_minilm()
tokens <- get_layer(minilm, "tokenizer")(texts)

photo <- file.path(R.home("doc"), "html", "logo.jpg")
dinov2 <- application_dinov2()
images <- lapply(list(c(28, 42), c(224, 224), c(532, 14)), function(size) {
  pixels <- image_to_array(image_load(photo, target_size = size))
  list(pixels = pixels, vector = c(predict(dinov2, array(pixels, c(1, dim(pixels))))))
})

jsonlite::write_json(digits = NA, path = file.path(folder, "encoders.json"), list(
  texts = texts, tokens = apply(tokens, 1, function(row) row[row > 0], simplify = FALSE),
  vectors = extract_features(minilm, texts[1:32], batch_size = 8), images = images, photo = photo,
  photo_vector = c(extract_features(dinov2, photo))
))
