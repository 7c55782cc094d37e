// Turns each operation into launches, and chooses their grids. A grid depends on the shapes alone,
// so that sums repeat on any card.
#pragma once

#include "cuda/context.h"

namespace minnow::cuda {

// One buffer serves the partial sums of reductions and cuBLAS's workspace, since the stream runs
// one operation at a time.
inline constexpr std::size_t kScratchBytes = std::size_t{1} << 20U;

// Needs a Context::Scope.
void launch(Context& context, std::uint64_t scratch, const Op* ops, std::size_t count,
            const Step& step);

}  // namespace minnow::cuda
