// Streams and events. No stream waits for another.
#include "state.h"

using namespace sim;

namespace {

struct Event : Object {
  Stream* stream = nullptr;
  std::uint64_t position = 0;
};

}  // namespace

SIM_EXPORT CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  SIM_TRY(enter_context("cuStreamCreate"));
  require(flags == CU_STREAM_NON_BLOCKING, "a stream that waits for other libraries' stream 0");
  *stream = reinterpret_cast<CUstream>(make<Stream>());
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuStreamDestroy_v2(CUstream handle) {
  const CUresult status = enter_release("cuStreamDestroy");
  auto& stream = use<Stream>(handle);
  require(stream.capture == nullptr, "a capture that was never ended");
  require(stream.queue.empty(), "a stream destroyed with work queued, which nothing waits for");
  stream.alive = false;
  return status;
}

// A wait that reports a failure has still waited.
SIM_EXPORT CUresult cuStreamSynchronize(CUstream handle) {
  refuse_in_capture();
  const CUresult status = enter_context("cuStreamSynchronize");
  auto& stream = use<Stream>(handle);
  ++driver().counts.waits;
  stream.finish(stream.pushed());
  return status == CUDA_SUCCESS ? current().fault : status;
}

SIM_EXPORT CUresult cuEventCreate(CUevent* event, unsigned flags) {
  SIM_TRY(enter_context("cuEventCreate"));
  require(flags == CU_EVENT_DISABLE_TIMING, "an event with flags that are not simulated");
  *event = reinterpret_cast<CUevent>(make<Event>());
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuEventDestroy_v2(CUevent event) {
  const CUresult status = enter_release("cuEventDestroy");
  use<Event>(event).alive = false;
  return status;
}

SIM_EXPORT CUresult cuEventRecord(CUevent handle, CUstream stream) {
  SIM_TRY(enter_context("cuEventRecord"));
  auto& event = use<Event>(handle);
  event.stream = &use<Stream>(stream);
  require(event.stream->capture == nullptr, "an event during a capture, which is not simulated");
  event.position = event.stream->pushed();
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuEventSynchronize(CUevent handle) {
  refuse_in_capture();
  SIM_TRY(enter_context("cuEventSynchronize"));
  const auto& event = use<Event>(handle);
  require(event.stream != nullptr, "a wait for an event that was never recorded");
  ++driver().counts.waits;
  event.stream->finish(event.position);
  return current().fault;
}
