#include "cuda/context.h"

#include <algorithm>
#include <cstring>
#include <future>
#include <utility>

#include "cuda/kernel_image.h"

namespace minnow::cuda {
namespace {

constexpr Index kStagingAlignment = 256;
constexpr std::chrono::seconds kSlowCompile(2);

}  // namespace

// driver() refuses a forked child.
Context::Scope::Scope(const Context& context) : api_(driver()) {
  call(api_.push_context, context.context_);
}

Context::Scope::~Scope() {
  Handle popped = nullptr;
  api_.pop_context.unchecked(&popped);
}

Context::Context(Gpu gpu, const std::function<void()>& on_slow_compile)
    : api_(driver()), gpu_(std::move(gpu)), gauge_(gpu_.uuid) {
  require_kernels_for(gpu_.capability);
  // The primary context is shared with other libraries, so it is released and never reset.
  call(api_.retain_context, &context_, gpu_.handle);
  try {
    // The driver compiles PTX within the call, and only this thread may tell the user.
    std::future<void> loaded = std::async(std::launch::async, [this] { load_kernels(); });
    if (on_slow_compile && loaded.wait_for(kSlowCompile) == std::future_status::timeout) {
      on_slow_compile();
    }
    loaded.get();
    open_stream();
  } catch (...) {
    close();
    throw;
  }
}

Context::~Context() { close(); }

template <class Release>
void Context::keep(const Release& release, void* made) {
  releases_.emplace_back([&release, made] { release.unchecked(made); });
}

void Context::load_kernels() {
  const Scope scope(*this);
  Handle module = nullptr;
  call(api_.load_module, &module, kernel_image().bytes);
  keep(api_.unload_module, module);
  // Looking a kernel up loads it, which must happen before a pool takes what is free.
  for (std::size_t i = 0; i < kernels_.size(); ++i) {
    call(api_.find_kernel, &kernels_[i], module, kKernelNames[i]);
  }
  if (gpu_.shared_bytes > kPlainSharedBytes) {
    call(api_.set_kernel_limit, kernels_[static_cast<std::size_t>(Kernel::fused)],
         kKernelSharedAttribute, static_cast<int>(gpu_.shared_bytes));
  }
}

char* Context::allocate_pinned() {
  void* bytes = nullptr;
  call(api_.allocate_pinned, &bytes, kStagingBytes);
  keep(api_.deallocate_pinned, bytes);
  return static_cast<char*>(bytes);
}

void Context::open_stream() {
  const Scope scope(*this);
  call(api_.create_stream, &stream_, kNonBlockingStream);
  keep(api_.destroy_stream, stream_);
  for (Staging& half : staging_) {
    half.bytes = allocate_pinned();
    call(api_.create_event, &half.drained, kEventWithoutTiming);
    keep(api_.destroy_event, half.drained);
  }
  for (Handle& mark : pace_marks_) {
    call(api_.create_event, &mark, kEventWithoutTiming);
    keep(api_.destroy_event, mark);
  }
  inbox_ = allocate_pinned();
  // On a full GPU it stays null, and there are no graphs.
  graph_step_ = {allocate(sizeof(Step))};
  if (graph_step_)
    releases_.emplace_back([this] { api_.deallocate.unchecked(graph_step_.address); });
}

CuBlas& Context::blas() {
  if (blas_) return *blas_;
  const Scope scope(*this);
  return blas_.emplace(*this, stream_);
}

// Statuses are dropped here and in free(): after a fault every call fails, and the next call that
// can throw reports it.
void Context::close() noexcept {
  if (inherited()) return;
  if (api_.push_context.unchecked(context_) == 0) {
    if (stream_ != nullptr) api_.wait_for_stream.unchecked(stream_);
    if (blas_) blas_->close();
    std::for_each(releases_.rbegin(), releases_.rend(), [](const auto& release) { release(); });
    Handle popped = nullptr;
    api_.pop_context.unchecked(&popped);
  }
  api_.release_context.unchecked(gpu_.handle);
}

std::uint64_t Context::allocate(std::size_t bytes) {
  // On Windows and WSL2 the driver would not refuse, but spill into the computer's memory. An
  // integrated GPU has no other, and counts the file cache as taken.
  if (!gpu_.is_integrated && bytes > free_bytes()) return 0;
  const Scope scope(*this);
  Address address = 0;
  const Status status = api_.allocate.unchecked(&address, bytes);
  if (status == kOutOfMemory) return 0;
  if (status != 0) throw driver_error(api_.allocate.symbol, status);
  return address;
}

void Context::free(std::uint64_t address) noexcept {
  if (inherited() || api_.push_context.unchecked(context_) != 0) return;
  api_.wait_for_stream.unchecked(stream_);
  api_.deallocate.unchecked(address);
  Handle popped = nullptr;
  api_.pop_context.unchecked(&popped);
}

std::size_t Context::free_bytes() {
  const Scope scope(*this);
  std::size_t available = 0;
  std::size_t total = 0;
  call(api_.memory_info, &available, &total);
  // On Windows and WSL2, that is this process's budget, and may leave out what others hold.
  return std::min(available, gauge_.free_bytes());
}

void Context::upload(std::uint64_t to, const void* from, std::size_t bytes) {
  const Scope scope(*this);
  for (std::size_t done = 0; done < bytes;) {
    if (staged_bytes_ == kStagingBytes) switch_staging();
    const std::size_t piece = std::min(bytes - done, kStagingBytes - staged_bytes_);
    char* staged = staging_[0].bytes + staged_bytes_;
    std::memcpy(staged, static_cast<const char*>(from) + done, piece);
    call(api_.copy_to_device, to + done, staged, piece, stream_);
    staged_bytes_ +=
        static_cast<std::size_t>(round_up(static_cast<Index>(piece), kStagingAlignment));
    done += piece;
  }
}

// This waits only if the host has run a whole buffer ahead of the GPU.
void Context::switch_staging() {
  call(api_.record_event, staging_[0].drained, stream_);
  staging_[0].recorded = true;
  if (staging_[1].recorded) call(api_.wait_for_event, staging_[1].drained);
  std::swap(staging_[0], staging_[1]);
  staged_bytes_ = 0;
}

void Context::download(void* to, std::uint64_t from, std::size_t bytes) {
  const Scope scope(*this);
  call(api_.copy_to_host, to, from, bytes, stream_);
  call(api_.wait_for_stream, stream_);
}

// A copy to pageable memory would wait for the stream.
void Context::queue_download(void* to, std::uint64_t from, std::size_t bytes) {
  if (bytes > kStagingBytes) return download(to, from, bytes);
  std::size_t start = downloads_.empty() ? 0 : downloads_.back().start + downloads_.back().bytes;
  if (start + bytes > kStagingBytes) {
    wait();
    start = 0;
  }
  const Scope scope(*this);
  call(api_.copy_to_host, inbox_ + start, from, bytes, stream_);
  downloads_.push_back({to, start, bytes});
}

void Context::zero(std::uint64_t address, std::size_t bytes) {
  const Scope scope(*this);
  if (bytes > 0) call(api_.fill_bytes, address, static_cast<unsigned char>(0), bytes, stream_);
}

void Context::wait() {
  const std::vector<Download> downloads = std::exchange(downloads_, {});
  const Scope scope(*this);
  call(api_.wait_for_stream, stream_);
  for (const Download& one : downloads) std::memcpy(one.to, inbox_ + one.start, one.bytes);
}

// A capture that is left open spoils the stream, so it is ended whatever happens.
Graph Context::capture(const std::function<void()>& queue) {
  if (!graph_step_ || api_.begin_capture.unchecked(stream_, kThreadLocalCapture) != 0) return {};
  is_capturing_ = true;
  bool is_whole = true;
  try {
    queue();
  } catch (const std::exception&) {
    is_whole = false;
  }
  is_capturing_ = false;
  Handle graph = nullptr;
  Handle executable = nullptr;
  is_whole = api_.end_capture.unchecked(stream_, &graph) == 0 && is_whole &&
             api_.instantiate.unchecked(&executable, graph, 0) == 0;
  if (graph != nullptr) api_.destroy_graph.unchecked(graph);
  if (!is_whole) return {};
  return {executable, [this](Handle handle) { destroy_graph(handle); }};
}

// The driver keeps what queued launches still need.
void Context::destroy_graph(Handle executable) noexcept {
  if (inherited() || api_.push_context.unchecked(context_) != 0) return;
  api_.destroy_executable.unchecked(executable);
  Handle popped = nullptr;
  api_.pop_context.unchecked(&popped);
}

void Context::launch_graph(const Graph& graph) { call(api_.launch_graph, graph.get(), stream_); }

void Context::launch(Kernel kernel, const Grid& grid, void* argument, std::size_t bytes) {
  if (grid.blocks_x == 0) return;
  // In this form the driver hears the size too, which another compiler has laid out.
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the keys are small numbers.
  const auto key = [](std::uintptr_t number) { return reinterpret_cast<void*>(number); };
  void* extras[] = {key(kArgumentKey), argument, key(kArgumentSizeKey), &bytes, nullptr};
  call(api_.launch, kernels_[static_cast<std::size_t>(kernel)], grid.blocks_x, grid.blocks_y,
       grid.blocks_z, grid.threads_x, grid.threads_y, 1U, grid.shared_bytes, stream_, nullptr,
       extras);
}

void Context::keep_pace() {
  call(api_.record_event, pace_marks_[0], stream_);
  std::swap(pace_marks_[0], pace_marks_[1]);
  if (std::exchange(has_pace_mark_, true)) call(api_.wait_for_event, pace_marks_[0]);
}

}  // namespace minnow::cuda
