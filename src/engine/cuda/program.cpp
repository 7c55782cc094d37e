#include "cuda/program.h"

#include <cstring>

#include "core/error.h"

namespace minnow::cuda {
namespace {

template <class Operation>
Operation encoded(const Operation& o) {
  return o;
}

op::Gather encoded(const op::Gather& /*o*/) {
  reject("The fused kernel gathers only a batch's fields.");
}

DropoutArgs encoded(const op::Dropout& o) { return arguments_of(o, 0, o.key); }

ElementLossArgs encoded(const op::ElementLoss& o) { return arguments_of(o); }

Encoded<op::CrossEntropy>::Type encoded(const op::CrossEntropy& o) {
  return {arguments_of(o), o.from_logits};
}

}  // namespace

Instruction encode_instruction(const Op& operation) {
  Instruction instruction{{operation.index()}};
  std::visit(
      [&instruction](const auto& o) {
        using Operation = std::decay_t<decltype(o)>;
        if constexpr (Opcode<Operation>::value < kFusedOps) {
          const typename Encoded<Operation>::Type argument = encoded(o);
          static_assert(sizeof argument <= sizeof instruction - sizeof instruction.words[0]);
          std::memcpy(&instruction.words[1], &argument, sizeof argument);
        } else {
          reject("The fused kernel has no such operation.");
        }
      },
      operation);
  return instruction;
}

}  // namespace minnow::cuda
