// Graphs that are captured from one stream.
#include <utility>

#include "state.h"

using namespace sim;

namespace {

struct Executable : Object {
  std::shared_ptr<const Graph> graph;  // which a queued launch keeps
};

}  // namespace

SIM_EXPORT CUresult cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode) {
  require(context_stack().capturing == nullptr, "a capture that was never ended");
  SIM_TRY(enter_context("cuStreamBeginCapture"));
  require(mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
          "a capture that bars other libraries' threads, or that lets mistakes pass");
  context_stack().capturing = &use<Stream>(handle);
  context_stack().capturing->capture = make<Graph>();
  return CUDA_SUCCESS;
}

// One that reports a failure has still ended the capture.
SIM_EXPORT CUresult cuStreamEndCapture(CUstream handle, CUgraph* result) {
  const CUresult status = enter_context("cuStreamEndCapture");
  auto& stream = use<Stream>(handle);
  require(context_stack().capturing == &stream,
          "the end of a capture that this thread did not begin");
  context_stack().capturing = nullptr;
  Graph* graph = std::exchange(stream.capture, nullptr);
  graph->alive = status == CUDA_SUCCESS && !graph->is_invalid;
  *result = graph->alive ? reinterpret_cast<CUgraph>(graph) : nullptr;
  SIM_TRY(status);
  return graph->alive ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

SIM_EXPORT CUresult cuGraphInstantiateWithFlags(CUgraphExec* result, CUgraph graph,
                                                unsigned long long flags) {
  refuse_in_capture();
  SIM_TRY(enter_context("cuGraphInstantiate"));
  require(flags == 0, "a graph with flags that are not simulated");
  auto* executable = make<Executable>();
  executable->graph = std::make_shared<const Graph>(use<Graph>(graph));
  *result = reinterpret_cast<CUgraphExec>(executable);
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuGraphDestroy(CUgraph handle) {
  const CUresult status = enter_release("cuGraphDestroy");
  auto& graph = use<Graph>(handle);
  graph.alive = false;
  graph.nodes.clear();
  return status;
}

SIM_EXPORT CUresult cuGraphExecDestroy(CUgraphExec handle) {
  const CUresult status = enter_release("cuGraphExecDestroy");
  auto& executable = use<Executable>(handle);
  executable.alive = false;
  executable.graph.reset();
  return status;
}

SIM_EXPORT CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream) {
  SIM_TRY(enter_context("cuGraphLaunch"));
  const std::shared_ptr<const Graph> graph = use<Executable>(handle).graph;
  Counts& counts = driver().counts;
  ++counts.graph_launches;
  counts.launches += graph->launches;
  counts.matmuls += graph->matmuls;
  use<Stream>(stream).push([graph, &context = current()] {
    for (const auto& node : graph->nodes) {
      if (context.fault == CUDA_SUCCESS) node();
    }
  });
  return CUDA_SUCCESS;
}
