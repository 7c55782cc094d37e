// A stored list of primitives: how layers, losses and constraints that are written in R are kept.
// CONTRIBUTING.md has the format.
#pragma once

#include "core/config.h"
#include "tensor/tape.h"

namespace minnow {

struct ProgramArguments {
  std::vector<Tensor> inputs;
  std::vector<Tensor> masks = {};  // one for each input, or none. Each may be null.
  std::vector<Tensor> weights = {};
  bool training = false;
  Key key = 0;
};

// It holds no shapes, so one serves any batch and any length of an open axis.
class Program {
 public:
  explicit Program(Config config) : config_(std::move(config)) {}

  // The value of every instruction. Rejects whatever is malformed, or does not suit the arguments.
  std::vector<Tensor> run(Tape& tape, const ProgramArguments& arguments) const;

  // Of the values, those that the list `key` names. A number below 0 gives a null tensor.
  [[nodiscard]] std::vector<Tensor> select(const std::vector<Tensor>& values,
                                           std::string_view key = "outputs") const;

  // Whether a row's results may depend on the other rows, or on how many there are. It is told from
  // the values of two runs that differ only in the size of the batch.
  [[nodiscard]] bool couples_rows(const std::vector<Tensor>& values,
                                  const std::vector<Tensor>& others) const;

 private:
  Config config_;
};

}  // namespace minnow
