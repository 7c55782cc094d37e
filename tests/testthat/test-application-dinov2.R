block <- function(...) paste0("encoder.layer.0.", c(...))
projections <- block(
  paste0("attention.", c("attention.query", "attention.key", "attention.value", "output.dense"))
)
patch <- "embeddings.patch_embeddings.projection"
scales <- block("layer_scale1.lambda1", "layer_scale2.lambda1")

local_dinov2 <- function(frame = parent.frame()) {
  set.seed(1)
  shapes <- c(
    list(embeddings.cls_token = c(1, 1, 6), embeddings.position_embeddings = c(1, 10, 6)),
    torch_shapes(patch, c(6, 3, 2, 2)), torch_shapes(projections, c(6, 6)),
    torch_shapes(c(block("norm1", "norm2"), "layernorm"), 6), stats::setNames(list(6, 6), scales),
    torch_shapes(block("mlp.fc1"), c(12, 6)), torch_shapes(block("mlp.fc2"), c(6, 12))
  )
  config <- c(tiny_transformer, patch_size = 2, image_size = 6, mlp_ratio = 2)
  local_hub_folder(config, shapes, frame = frame)
}

# From 3 points to 2, 3 and 4, as PyTorch's interpolate() gives it.
torch_bicubic <- list(
  NULL, matrix(c(198, -9, 67, 67, -9, 198), 2) / 256, diag(3),
  matrix(c(2195, 738, -225, 0, -147, 1535, 1535, -147, 0, -225, 738, 2195), 4) / 2048
)

dinov2_in_r <- function(image, arrays) {
  nn <- torch_modules(arrays)
  image <- (aperm(image, c(3, 1, 2)) / 255 - c(0.485, 0.456, 0.406)) / c(0.229, 0.224, 0.225)
  grid <- dim(image)[2:3] / 2
  cells <- expand.grid(column = seq_len(grid[2]), row = seq_len(grid[1]))
  patches <- mapply(\(i, j) image[, 2 * i - 1:0, 2 * j - 1:0], cells$row, cells$column)
  kernel <- arrays[paste0(patch, c(".weight", ".bias"))]
  x <- t(matrix(kernel[[1]], 6) %*% patches + c(kernel[[2]]))
  positions <- arrays$embeddings.position_embeddings[1, , ]
  x <- x + kronecker(torch_bicubic[[grid[1]]], torch_bicubic[[grid[2]]]) %*% positions[-1, ]
  x <- rbind(c(arrays$embeddings.cls_token) + positions[1, ], x)
  scaled <- function(y, i) t(t(y) * c(arrays[[scales[i]]]))
  x <- x + scaled(nn$attention(nn$norm(x, block("norm1")), projections), 1)
  x <- x + scaled(nn$mlp(nn$norm(x, block("norm2")), block("mlp.fc1", "mlp.fc2")), 2)
  nn$norm(x, "layernorm")
}

pixels <- function(...) array(stats::runif(prod(...), 0, 255), c(...))

test_that("a DINOv2 takes any whole number of patches", {
  dinov2 <- local_dinov2()
  any_size <- application_dinov2(dinov2$folder, pooling = NULL)
  for (size in list(c(6, 6), c(4, 8))) {
    x <- pixels(2, size, 3)
    wanted <- dinov2_in_r(x[2, , , ], dinov2$arrays)
    expect_close(predict(any_size, x)[2, , ], wanted, 1e-4)
  }
  pooled <- function(...) predict(application_dinov2(dinov2$folder, c(4, 8, 3), ...), x)[2, ]
  expect_close(pooled(), wanted[1, ], 1e-4)
  expect_close(pooled("avg"), colMeans(wanted[-1, ]), 1e-4)
  expect_warning(predict(any_size, x / 255), "from 0 to 255")
  expect_input_error(application_dinov2(NULL, c(224, 200, 3)), "multiples of 14")
})

test_that("every weight is fine-tuned, and it is stored", {
  model <- application_dinov2(local_dinov2()$folder)
  before <- get_weights(model)
  x <- pixels(2, 4, 6, 3)
  loss <- fit(compile(model, optimizer_adam(0.01), "mse"), x, noise(2, 6), epochs = 5)$metrics$loss
  expect_lt(loss[5], loss[1])
  # The keys' bias cancels in the softmax.
  expect_lte(sum(mapply(identical, get_weights(model), before)), 1)
  x <- pixels(1, 8, 4, 3)
  expect_identical(predict(load_model(save_model(model)), x), predict(model, x))
})

test_that("files are read with their proportions, and cropped to their middle", {
  model <- application_dinov2(local_dinov2()$folder, c(14, 14, 3))
  image <- round(pixels(16, 24, 3))
  features <- extract_features(model, rep(write_png(image), 2))
  expect_close(features[2, ], c(predict(model, array(image[2:15, 6:19, ], c(1, 14, 14, 3)))))
})
