#include "cuda/graph_routine.h"

#include <algorithm>

namespace minnow::cuda {
namespace {

// cuBLAS loads its kernels in the first, and a graph costs more to make than a few steps save.
constexpr Index kPlainRuns = 3;

// The driver's queue holds up the host after about a thousand launches, but counts a graph as one.
// An interrupt waits for all that is queued.
double load_of(const std::vector<Op>& ops, double multiplications, const LaunchLimits& limits) {
  constexpr double kMostOperations = 2048;
  return std::max(
      static_cast<double>(ops.size()) / kMostOperations,
      multiplications / kBlasTermsForInstruction / static_cast<double>(limits.instructions));
}

}  // namespace

// A long step gains nothing from a graph, which a display's watchdog may time as a whole.
GraphRoutine::GraphRoutine(const Queue& queue, const std::vector<Op>& ops, double multiplications,
                           bool uses_graphs)
    : queue_(queue),
      ops_(ops),
      load_(load_of(ops, multiplications, queue.limits)),
      captures_(uses_graphs && !ops.empty() && load_of({}, multiplications, queue.limits) <= 1) {}

void GraphRoutine::run(const Step& step) {
  Context& context = queue_.context;
  const Context::Scope scope(context);
  if (captures_ && runs_++ == kPlainRuns) capture();
  if (!graph_) return launch(queue_, ops_.data(), ops_.size(), step);
  if (reads_step_) context.launch<Kernel::set_step>({1, 1, 1, 1}, {context.graph_step(), step});
  context.launch_graph(graph_);
  unpaced_load_ += load_;
  if (unpaced_load_ < 1) return;
  unpaced_load_ = 0;
  context.keep_pace();
}

void GraphRoutine::capture() {
  graph_ = queue_.context.capture([this] { reads_step_ = launch_for_graph(queue_, ops_); });
}

}  // namespace minnow::cuda
