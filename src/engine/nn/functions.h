// Functions on tensors that several layers, losses or metrics share.
#pragma once

#include "nn/layer.h"
#include "tensor/gradients.h"

namespace minnow {

// The setting `activation`: an element-wise function, or softmax along the last axis.
class Activation {
 public:
  explicit Activation(const Config& config, const char* key = "activation");

  Tensor operator()(const Tensor& x) const;
  // Rejects a function that a recurrent cell can't have.
  [[nodiscard]] Function for_cell() const;

 private:
  std::optional<Function> function_;  // softmax has none
};

// What softmax or the sigmoid made `y` from, or a null tensor. Cross-entropy is exact on those.
Tensor softmax_logits(const Tensor& y);
Tensor sigmoid_logits(const Tensor& y);

// Its first axis is the batch.
Tensor dropout(const Tensor& x, float rate, Key key);

// A setting with one value or `count` of them.
void require_recyclable(const Config& config, const std::string& name, Index count);
Tensor setting_tensor(Tape& tape, const Config& config, const std::string& name);

// `shape`, with a last axis of that length.
Shape with_columns(Shape shape, Index columns);
// `shape`, whose axes of 0 take the length that they have in `other`.
Shape filled_from(Shape shape, const Shape& other);
Axes all_but_last_axis(const Tensor& x);

// `weights`, each divided by the number of steps that `mask` keeps in the whole batch.
Tensor per_kept_step(const Tensor& weights, const Tensor& mask);

// From the window's inputs to its outputs, and back, as op::Pooling and op::Unpooling.
Tensor pool(const Tensor& x, Window window, op::PoolMode mode, const Shape& output);
Tensor unpool(const Tensor& y, Window window, op::PoolMode mode, const Shape& input);

}  // namespace minnow
