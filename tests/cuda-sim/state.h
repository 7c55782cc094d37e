// The simulated driver's objects. Its calls may come from one thread at a time.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "counts.h"
#include "machine.h"
#include "rules.h"

namespace sim {

// What a handle points to. It is never freed, so a stale handle is always caught.
struct Object {
  virtual ~Object() = default;
  struct Context* context = nullptr;
  bool alive = true;
};

// What a stream has captured, with the arguments as they were then.
struct Graph : Object {
  std::vector<std::function<void()>> nodes;
  std::uint64_t launches = 0, matmuls = 0;
  bool is_invalid = false;  // since a call failed
};

// Work runs as late as the rules allow: when someone waits for it, or when the queue is full.
struct Stream : Object {
  std::deque<std::function<void()>> queue;
  std::uint64_t finished = 0;

  Graph* capture = nullptr;  // takes the work in place of the queue

  void push(std::function<void()> work);
  void push_kernel(std::function<void()> work);
  void push_matmul(std::function<void()> work);
  void finish(std::uint64_t count);
  [[nodiscard]] std::uint64_t pushed() const { return finished + queue.size(); }
};

struct Block : Object {
  std::size_t bytes = 0;
  char* memory = nullptr;
};

struct Context {
  Gpu gpu;
  int retains = 0;
  CUresult fault = CUDA_SUCCESS;  // once set, every call gives it
  std::vector<Object*> objects = {};
};

// A device address holds a block's number above its offset, in a range that no host can map.
inline constexpr unsigned kOffsetBits = 40;
inline constexpr std::uint64_t kDeviceBit = std::uint64_t{1} << 63U;
// The driver promises alignment to 256 bytes, so it gives no more.
inline constexpr std::uint64_t kFirstOffset = 256;

struct Driver {
  int starter = 0;  // the process that called cuInit
  bool exiting = false;
  std::vector<Context> contexts;  // one for each visible GPU
  std::vector<Object*> objects;
  std::vector<Block*> blocks;
  std::map<const char*, Block*> pinned;
  Counts counts{};
  std::map<std::string, KernelCounts> kernel_counts;
};

Driver& driver();

// The running thread's. It has no destructor, which mingw-w64 would run too late.
struct ContextStack {
  Context* contexts[8];
  std::size_t size;
  Stream* capturing;
};
ContextStack& context_stack();

// The checks that every call after cuInit starts with. They return a planned failure or a fault.
CUresult enter(const char* call);
CUresult enter_context(const char* call);
// For calls that give something back, which happens even if they report a failure.
CUresult enter_release(const char* call);

Context& current();

// For a call that could wait, or change what a graph relies on.
void refuse_in_capture();

// Ends the context if a launch of so many cycles is too long for a display's watchdog.
void watch(Context& context, double cycles);

template <class Kind>
Kind* make() {
  auto* object = new Kind;
  object->context = &current();
  current().objects.push_back(object);
  driver().objects.push_back(object);
  return object;
}

template <class Kind>
Kind& use(const void* handle) {
  require(handle != nullptr, "a null handle, or stream 0, which does not wait for other streams");
  auto* object = dynamic_cast<Kind*>(static_cast<Object*>(const_cast<void*>(handle)));
  require(object != nullptr, "a handle of the wrong kind");
  require(object->alive, "a handle that has been destroyed");
  require(object->context == &current(), "a handle of another context");
  return *object;
}

// Where `bytes` at a device address really are, if they lie within a live block of `context`.
char* locate(const Context& context, std::uint64_t address, std::size_t bytes,
             std::size_t alignment);

}  // namespace sim

#define SIM_TRY(status)                                \
  do {                                                 \
    const CUresult sim_result = (status);              \
    if (sim_result != CUDA_SUCCESS) return sim_result; \
  } while (false)
