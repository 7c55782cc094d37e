// What the engine keeps on one GPU between calls: the driver's context, the kernels, one stream,
// cuBLAS and the pinned buffers. All work on the GPU goes through here, from one thread at a time.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "cuda/blas.h"
#include "cuda/gpus.h"
#include "cuda/kernel_list.h"
#include "cuda/libraries.h"
#include "cuda/readings.h"

namespace minnow::cuda {

struct Grid {
  unsigned blocks_x, blocks_y;
  unsigned threads_x, threads_y;
  unsigned shared_bytes = kSharedBytes;
  unsigned blocks_z = 1;
};

// Launches that the driver repeats at one call. It must not outlive its context.
using Graph = std::shared_ptr<void>;

class Context {
 public:
  // Of each pinned buffer.
  static constexpr std::size_t kStagingBytes = std::size_t{2} << 20U;

  // Calls the optional `on_slow_compile` if the driver takes long over the kernels.
  Context(Gpu gpu, const std::function<void()>& on_slow_compile);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  // Makes the context current while it lives, and then puts back another library's, if any.
  class Scope {
   public:
    explicit Scope(const Context& context);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    const Driver& api_;
  };

  [[nodiscard]] const Gpu& gpu() const { return gpu_; }
  // Looks for cuBLAS, unless that has been done. It costs time and memory that the fused kernel
  // spares.
  CuBlas& blas();
  [[nodiscard]] bool has_sought_blas() const { return blas_.has_value(); }

  // Zero if the GPU has no room.
  std::uint64_t allocate(std::size_t bytes);
  // Waits first, since queued work may still use the block.
  void free(std::uint64_t address) noexcept;
  std::size_t free_bytes();

  void upload(std::uint64_t to, const void* from, std::size_t bytes);
  void download(void* to, std::uint64_t from, std::size_t bytes);
  // As in Device.
  void queue_download(void* to, std::uint64_t from, std::size_t bytes);
  void zero(std::uint64_t address, std::size_t bytes);
  void wait();

  // Where the kernels of a graph read their step, since their arguments are frozen.
  [[nodiscard]] DevicePtr<Step> graph_step() const { return graph_step_; }
  [[nodiscard]] bool is_capturing() const { return is_capturing_; }

  // These need a Scope, so that a whole step can share one.
  template <Kernel kKernel>
  void launch(const Grid& grid, typename ArgumentOf<kKernel>::Type argument) {
    launch(kKernel, grid, &argument, sizeof argument);
  }
  void launch_batched(Kernel kernel, const Grid& grid, BatchedArgs argument) {
    launch(kernel, grid, &argument, sizeof argument);
  }
  // The launches that `queue` makes, which do not run. It may neither wait nor take memory. Null if
  // the driver or cuBLAS refuses: a fault that lasts then shows at the next launch.
  Graph capture(const std::function<void()>& queue);
  void launch_graph(const Graph& graph);
  // Waits for the work that was queued before the last call, so that a queue of long launches
  // can't hold up an interrupt.
  void keep_pace();

 private:
  // Uploads fill one half while the GPU reads the other.
  struct Staging {
    char* bytes = nullptr;
    Handle drained = nullptr;  // recorded after the last copy out of it
    bool recorded = false;
  };

  struct Download {
    void* to;
    std::size_t start, bytes;  // in the inbox
  };

  void load_kernels();
  void open_stream();
  void close() noexcept;
  template <class Release>
  void keep(const Release& release, void* made);
  void launch(Kernel kernel, const Grid& grid, void* argument, std::size_t bytes);
  void switch_staging();
  char* allocate_pinned();
  void destroy_graph(Handle executable) noexcept;

  const Driver& api_;
  Gpu gpu_;
  MemoryGauge gauge_;
  Handle context_ = nullptr;
  Handle stream_ = nullptr;
  std::optional<CuBlas> blas_;
  std::array<Handle, std::size(kKernelNames)> kernels_{};
  std::array<Staging, 2> staging_;  // the first is being filled
  std::size_t staged_bytes_ = 0;
  char* inbox_ = nullptr;  // pinned
  std::vector<Download> downloads_;
  DevicePtr<Step> graph_step_;
  bool is_capturing_ = false;
  std::array<Handle, 2> pace_marks_{};  // events. The first is the next to be recorded.
  bool has_pace_mark_ = false;
  std::vector<std::function<void()>> releases_;  // of what has been made so far
};

}  // namespace minnow::cuda
