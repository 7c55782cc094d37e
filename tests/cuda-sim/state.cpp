#include "state.h"

#include <unistd.h>

#include <algorithm>

namespace sim {
namespace {

constexpr std::size_t kLongestQueue = 1024;

// Those of which cuda.h says that the process must end, or the context is lost.
bool is_sticky(int status) {
  constexpr int kSticky[] = {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911};
  return std::ranges::count(kSticky, status) > 0;
}

// Then kernels and matmuls are counted, and never run.
bool is_dry() { return !setting("CUDA_SIM_DRY").empty(); }

}  // namespace

Driver& driver() {
  static auto* const state = new Driver;
  return *state;
}

ContextStack& context_stack() {
  thread_local ContextStack stack;
  return stack;
}

void Stream::push_kernel(std::function<void()> work) {
  if (is_dry()) work = [] {};
  ++(capture != nullptr ? capture->launches : driver().counts.launches);
  capture != nullptr ? capture->nodes.push_back(std::move(work)) : push(std::move(work));
}

void Stream::push_matmul(std::function<void()> work) {
  if (is_dry()) work = [] {};
  ++(capture != nullptr ? capture->matmuls : driver().counts.matmuls);
  capture != nullptr ? capture->nodes.push_back(std::move(work)) : push(std::move(work));
}

void Stream::push(std::function<void()> work) {
  require(capture == nullptr, "a copy or a graph during a capture, which is not simulated");
  ++driver().counts.queueing_calls;
  queue.push_back(std::move(work));
  if (queue.size() > kLongestQueue) finish(finished + 1);
}

void Stream::finish(std::uint64_t count) {
  for (; finished < count; ++finished, queue.pop_front()) {
    if (context->fault == CUDA_SUCCESS) queue.front()();
  }
}

CUresult enter(const char* call) {
  require(driver().starter != 0, "a call before cuInit");
  require(driver().starter == getpid(), "a call in a process that was forked after cuInit");
  require(!driver().exiting, "a call while the process exits");
  return planned_failure(call);
}

Context& current() {
  const ContextStack& stack = context_stack();
  require(stack.size > 0, "a call with no current context");
  Context& context = *stack.contexts[stack.size - 1];
  require(context.retains > 0, "a call in a context that has been released");
  return context;
}

void refuse_in_capture() {
  require(context_stack().capturing == nullptr, "a wait, an allocation or a free during a capture");
}

// CUDA_SIM_WATCHDOG is in seconds, at a cycle each nanosecond.
void watch(Context& context, double cycles) {
  if (cycles > 1e9 * std::stod(setting("CUDA_SIM_WATCHDOG", "2"))) {
    context.fault = CUDA_ERROR_LAUNCH_TIMEOUT;
  }
}

CUresult enter_context(const char* call) {
  const CUresult planned = enter(call);
  Stream* capturing = context_stack().capturing;
  if (capturing != nullptr && planned != CUDA_SUCCESS) capturing->capture->is_invalid = true;
  if (is_sticky(planned)) current().fault = planned;
  return current().fault != CUDA_SUCCESS ? current().fault : planned;
}

CUresult enter_release(const char* call) {
  enter_context(call);
  return current().fault;
}

char* locate(const Context& context, std::uint64_t address, std::size_t bytes,
             std::size_t alignment) {
  const std::uint64_t number = (address ^ kDeviceBit) >> kOffsetBits;
  require(number < driver().blocks.size(), "an address that is not the device's");
  const Block& block = *driver().blocks[number];
  require(block.alive, "an access to memory that has been freed");
  require(block.context == &context, "an access to another GPU's memory");
  const std::uint64_t offset = (address & ((std::uint64_t{1} << kOffsetBits) - 1)) - kFirstOffset;
  require(offset <= block.bytes && bytes <= block.bytes - offset, "an access out of bounds");
  require(address % alignment == 0, "a misaligned access");
  return block.memory + offset;
}

}  // namespace sim
