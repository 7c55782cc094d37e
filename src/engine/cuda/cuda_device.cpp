#include "cuda/cuda_device.h"

#include <algorithm>
#include <map>

#include "cuda/graph_routine.h"
#include "cuda/launcher.h"

namespace minnow {
namespace {

using cuda::Context;

std::string name_of(int ordinal) { return "GPU:" + std::to_string(ordinal); }

// A GPU's context, opened when it is first needed.
class GpuMemory final : public MemorySource {
 public:
  explicit GpuMemory(int ordinal) : ordinal_(ordinal) {}

  Context& context(const std::function<void()>& on_slow_compile = {}) {
    // This refuses a forked child, which has its parent's context but can't use it.
    cuda::driver();
    if (context_) return *context_;
    const std::vector<cuda::Gpu> gpus = cuda::list_gpus();
    if (ordinal_ < 0 || ordinal_ >= length(gpus)) {
      throw Error(ErrorKind::device, "There is no " + name_of(ordinal_) + ".");
    }
    context_ = std::make_unique<Context>(gpus[static_cast<std::size_t>(ordinal_)], on_slow_compile);
    return *context_;
  }

  [[nodiscard]] bool is_open() const { return context_ != nullptr; }
  void close() { context_.reset(); }

  std::uint64_t acquire(std::size_t bytes) override { return context().allocate(bytes); }

  void release(std::uint64_t address, std::size_t /*bytes*/) noexcept override {
    context_->free(address);
  }

  // The margin is for cuBLAS, which loads kernels as it needs them, and for a display.
  std::size_t spare_bytes() override {
    constexpr std::size_t kLargestMargin = std::size_t{512} << 20U;
    const std::size_t available = context().free_bytes();
    return available - std::min(available / 4, kLargestMargin);
  }

 private:
  int ordinal_;
  std::unique_ptr<Context> context_;
};

struct GpuState {
  explicit GpuState(int ordinal) : GpuState(ordinal, std::make_unique<GpuMemory>(ordinal)) {}
  // With no cache, a call gives all of its memory back, and the driver sees each buffer's bounds.
  GpuState(int ordinal, std::unique_ptr<GpuMemory> source)
      : memory(*source), pool(name_of(ordinal), std::move(source), 0) {}

  GpuMemory& memory;
  Pool pool;
};

// Never destroyed, since CUDA must not be called while the process exits.
std::map<int, GpuState>& gpu_states() {
  static auto* const all = new std::map<int, GpuState>;
  return *all;
}

GpuState& state_of(int ordinal) { return gpu_states().try_emplace(ordinal, ordinal).first->second; }

class CudaDevice final : public Device, public FusedRunner, public BatchedRunner {
 public:
  CudaDevice(int ordinal, const CudaOptions& options)
      : ordinal_(ordinal),
        context_(state_of(ordinal).memory.context(options.on_slow_compile)),
        options_(options) {}

  [[nodiscard]] std::string name() const override { return name_of(ordinal_); }
  Pool& pool() override { return cuda_pool(ordinal_); }

  void upload_bytes(std::uint64_t to, const void* from, std::size_t bytes) override {
    context_.upload(to, from, bytes);
  }

  void download_bytes(void* to, std::uint64_t from, std::size_t bytes) override {
    context_.download(to, from, bytes);
  }

  void queue_download(void* to, std::uint64_t from, std::size_t bytes) override {
    context_.queue_download(to, from, bytes);
  }

  [[nodiscard]] std::size_t download_room() const override { return Context::kStagingBytes; }

  void run(const Op* ops, std::size_t count, const Step& step) override {
    warm_up();
    const Context::Scope scope(context_);
    cuda::launch(queue(), ops, count, step);
  }

  std::unique_ptr<Routine> routine(const std::vector<Op>& ops,
                                   const RoutineTraits& traits) override {
    warm_up();
    return std::make_unique<cuda::GraphRoutine>(
        traits.is_batchable ? without_blas(scratch_.as<float>()) : queue(), ops,
        traits.multiplications, options_.uses_graphs);
  }

  void wait() override { context_.wait(); }

  // cuBLAS comes first, since a pool without growth takes what is free. One that did so for the
  // fused kernel gives it back.
  void warm_up() override {
    if (scratch_.bytes() > 0) return;
    if (options_.wants_blas && !context_.has_sought_blas()) {
      pool().trim();
      if (context_.blas().lacked_memory() && options_.on_no_room_for_blas)
        options_.on_no_room_for_blas();
    }
    uses_blas_ = options_.wants_blas && context_.blas().is_open();
    const std::size_t bytes =
        cuda_device_bytes(context_.gpu().capability, pool().limit(), options_.wants_blas);
    scratch_ = pool().allocate(bytes, "minnow", "scratch");
  }

  [[nodiscard]] bool can_be_lost() const override { return true; }
  FusedRunner* fused() override { return this; }
  BatchedRunner* batched() override { return options_.batches_models ? this : nullptr; }

  [[nodiscard]] std::size_t fast_bytes() const override { return context_.gpu().shared_bytes; }

  // The smallest models get fewer threads, so that more of them share a multiprocessor.
  void run_fused(DevicePtr<FusedJob> jobs, Index count, std::size_t fast_bytes) override {
    constexpr std::size_t kBytesPerThread = 64;
    unsigned threads = cuda::kWarpThreads;
    while (threads < cuda::kBlockThreads && threads * kBytesPerThread < fast_bytes) threads *= 2;
    const Context::Scope scope(context_);
    context_.launch<cuda::Kernel::fused>(
        {static_cast<unsigned>(count), 1, threads, 1, static_cast<unsigned>(fast_bytes)}, jobs);
    context_.keep_pace();
  }

  void shuffle(DevicePtr<Shuffle> shuffles, Index count, Index most_rows) override {
    const Context::Scope scope(context_);
    cuda::shuffle(without_blas({}), shuffles, count, most_rows);
  }

  void zero(std::uint64_t address, std::size_t bytes) override { context_.zero(address, bytes); }

  [[nodiscard]] Recording record(const std::vector<Op>& ops, Index field_floats,
                                 Floats scratch) const override {
    return cuda::record_step(without_blas(scratch), ops, field_floats);
  }

  void run_batched(const Launches& launches, DevicePtr<BatchedJob> jobs, Index count) override {
    const Context::Scope scope(context_);
    cuda::replay(context_, launches, jobs, count);
  }

  void keep_pace() override {
    const Context::Scope scope(context_);
    context_.keep_pace();
  }

 private:
  [[nodiscard]] cuda::Queue queue() const {
    return {context_,   scratch_.as<float>(), scratch_.bytes(),
            uses_blas_, options_.limits,      options_.allows_tf32};
  }

  // cuBLAS chooses its algorithm by the size of a batch too, so a model's result would depend on
  // its neighbours.
  [[nodiscard]] cuda::Queue without_blas(Floats scratch) const {
    return {context_, scratch, cuda::kScratchBytes, false, options_.limits};
  }

  int ordinal_;
  Context& context_;
  CudaOptions options_;
  bool uses_blas_ = false;
  Buffer scratch_;
};

}  // namespace

// cuBLAS's workspace, of the size that NVIDIA advises, or a sixteenth of a tight limit. It
// does not depend on whether cuBLAS is found, so that it can be planned without starting CUDA.
std::size_t cuda_device_bytes(int capability, std::size_t limit, bool wants_blas) {
  if (!wants_blas) return cuda::kScratchBytes;
  const std::size_t advised = capability >= 90 ? 32 : 4;
  return std::clamp<std::size_t>(limit / 16 / cuda::kScratchBytes, 1, advised) *
         cuda::kScratchBytes;
}

bool is_gpu_open(int ordinal) { return cuda::started() && state_of(ordinal).memory.is_open(); }

Pool& cuda_pool(int ordinal) { return state_of(ordinal).pool; }

std::unique_ptr<Device> make_cuda_device(int ordinal, const CudaOptions& options) {
  return std::make_unique<CudaDevice>(ordinal, options);
}

const cuda::CuBlas& cuda_blas(int ordinal) { return state_of(ordinal).memory.context().blas(); }

void close_idle_gpus() {
  for (auto& [ordinal, gpu] : gpu_states()) {
    gpu.pool.trim();
    if (gpu.pool.use().reserved == 0) gpu.memory.close();
  }
}

}  // namespace minnow
