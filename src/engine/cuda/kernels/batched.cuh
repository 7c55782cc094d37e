// Gives a kernel a second form, in which each layer of the grid serves one job of a batch.
// device/batched.h describes what that reads.
#pragma once

#include "cuda/kernels/grid.cuh"

namespace minnow::cuda::grid {

template <class Argument>
MINNOW_INLINE Step step_in(const Argument& /*argument*/) {
  return {};
}

template <class Operation>
MINNOW_INLINE Step step_in(const AtStep<Operation>& argument) {
  if (given(argument.step.current)) return load(argument.step.current, 0);
  return argument.step.fixed;
}

template <class Operation>
MINNOW_INLINE Step step_in(const Sliced<AtStep<Operation>>& argument) {
  return step_in(argument.operation);
}

// A small argument is copied to registers, since any store might otherwise have changed it. A large
// one is read where it lies.
template <class Argument>
using Held = std::conditional_t<sizeof(Argument) <= 160, const Argument, const Argument&>;

}  // namespace minnow::cuda::grid

// The body that follows also has the `step`, which a recorded argument lacks.
#define MINNOW_BATCHED_KERNEL(name, argument)                                                \
  using name##_argument = ArgumentOf<Kernel::name>::Type;                                    \
  MINNOW_INLINE void name##_body(const name##_argument& argument, const Step& step);         \
  MINNOW_KERNEL(name, own) { name##_body(own, step_in(own)); }                               \
  MINNOW_KERNEL(batched_##name, batch) {                                                     \
    const BatchedJob job = load(batch.jobs, blockIdx.z);                                     \
    const std::uint64_t at = job.program.address + batch.first_word * sizeof(std::uint64_t); \
    Held<name##_argument> recorded = *reinterpret_cast<const name##_argument*>(at);          \
    name##_body(recorded, load(job.step, 0).step);                                           \
  }                                                                                          \
  MINNOW_INLINE void name##_body(const name##_argument& argument, [[maybe_unused]] const Step& step)
