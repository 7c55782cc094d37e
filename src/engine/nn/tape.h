// Records the operations of a forward pass, and then those of its gradient.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "nn/plan.h"

namespace minnow {

// A batch of samples of one shape.
struct Tensor {
  enum class Squash { none, relu, sigmoid, softmax };

  Floats data;
  Shape shape;
  // The function that made `data` from `logits`. Cross-entropy is exact on the logits.
  Squash squash = Squash::none;
  Floats logits = {};
  // If set, a value for each place along all axes but the last: 0 for padding, and otherwise 1.
  Floats mask = {};

  [[nodiscard]] Index columns() const { return shape.back(); }
};

// Scratch buffers are written once and never changed, so a value is known by its address, and
// two tensors with one address share their gradient.
class Tape {
 public:
  // `rows` is fewer than `batch_rows` for a part of a batch that is split.
  Tape(Mode mode, Index rows, Index batch_rows)
      : mode_(mode), rows_(rows), batch_rows_(batch_rows) {}

  [[nodiscard]] bool training() const { return mode_ == Mode::train; }
  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index batch_rows() const { return batch_rows_; }
  [[nodiscard]] Index count(const Tensor& x) const { return rows_ * element_count(x.shape); }
  // The rows of `x` as a matrix whose columns are its last axis.
  [[nodiscard]] Index lines(const Tensor& x) const { return count(x) / x.columns(); }

  Floats scratch(Index count);
  Tensor tensor(const Shape& shape) { return {scratch(rows_ * element_count(shape)), shape}; }
  Scratch room(Index count) { return {scratch(count), count}; }
  Floats filled(Index count, float value);
  Floats constant(const std::vector<float>& values);
  // A buffer that the batch source fills.
  Floats field(Index width);
  void output(const Tensor& x) { plan_.outputs.push_back(x.data); }

  // For a layer whose result for one row depends on the others.
  void couple_rows() { plan_.couples_rows = true; }

  void emit(const Op& operation) { plan_.ops.push_back(operation); }
  // Queues an operation that changes the model. These run last, once the step is known to be sound.
  void commit(const Op& operation) { commits_.push_back(operation); }

  // Asks for the gradient of `weight`, to be left in `home`. The parts of a batch add to what is
  // there.
  void track(Floats weight, Floats home) {
    gradients_[weight.address] = {rows_ < batch_rows_ ? home : Floats{}, home};
  }
  [[nodiscard]] bool tracks(Floats value) const { return gradients_.count(value.address) > 0; }

  [[nodiscard]] bool tracks_any(const std::vector<Floats>& values) const;

  // If any of `inputs` is tracked, so is `output`, and backward() calls `step` with its gradient.
  void on_backward(Floats output, const std::vector<Floats>& inputs,
                   std::function<void(Floats dy)> step);

  // Adds a term to the gradient of `value`, if it is tracked. `write(dx)` emits the operations
  // that compute the term.
  void contribute(Floats value, Index count, const std::function<void(Floats dx)>& write);
  // The same for a term that already exists. `value` must not be a weight.
  void pass(Floats value, Index count, Floats term);

  void backward();

  // Optimises the operations and lays out their memory.
  Plan finish() &&;

 private:
  struct Gradient {
    Floats sum;
    Floats home;
  };
  struct BackwardStep {
    Floats output;
    std::function<void(Floats)> run;
  };

  Mode mode_;
  Index rows_;
  Index batch_rows_;
  Plan plan_;
  std::vector<Op> commits_;
  std::vector<std::size_t> scratch_bytes_;
  std::map<std::uint64_t, Gradient> gradients_;
  std::vector<BackwardStep> steps_;
};

}  // namespace minnow
