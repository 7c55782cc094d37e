// Replaces each token with its row of a table.
#include "nn/layer.h"
#include "nn/masks.h"

namespace minnow {
namespace {

class Embedding final : public MaskingLayer {
 public:
  explicit Embedding(const Config& config)
      : config_(config),
        tokens_(config.integer("input_dim")),
        width_(config.integer("output_dim")) {
    if (tokens_ > 1 << 24) reject("can't tell more than 2^24 tokens apart.");
  }

  [[nodiscard]] Signature infer(const std::vector<Shape>& inputs) const override {
    Signature signature{only_input(inputs), {weight_of(config_, "embeddings", {tokens_, width_})}};
    signature.output.push_back(width_);
    return signature;
  }

  Tensor apply(Tape& tape, const Call& call) const override {
    Tensor y = tape.tensor(call.output);
    const op::Embed forward{call.inputs[0].data, call.weights[0], y.data,
                            tape.lines(y),       width_,          tokens_};
    tape.emit(forward);
    tape.on_backward(y.data, {forward.table}, [&tape, o = forward](Floats dy) {
      tape.contribute(o.table, o.table_rows * o.width, [&](Floats sum) {
        tape.emit(op::EmbedGradient{o.tokens, dy, sum, o.count, o.width, o.table_rows});
      });
    });
    if (config_.flag("mask_zero")) y.mask = find_mask(tape, forward.tokens, forward.count, 1);
    return y;
  }

 private:
  Config config_;
  Index tokens_, width_;
};

[[maybe_unused]] const bool kEmbeddingRegistered = register_layer<Embedding>("embedding");

}  // namespace
}  // namespace minnow
