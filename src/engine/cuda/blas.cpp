#include "cuda/blas.h"

#include <climits>

#include "cuda/context.h"
#include "cuda/search.h"

namespace minnow::cuda {
namespace {

int blas_size(Index size) {
  if (size > INT_MAX) {
    throw Error(ErrorKind::device,
                "A matrix has more rows than cuBLAS can count.\n"
                "Use a smaller `batch_size`.");
  }
  return static_cast<int>(size);
}

}  // namespace

CuBlas::CuBlas(Context& context, Handle stream) : context_(context), stream_(stream) {
  // cuBLAS 13 needs its own driver, and has dropped the older GPUs.
  const bool takes_13 = driver_version() >= 13000 && context.gpu().capability >= 75;
  for (const int major : takes_13 ? std::vector<int>{13, 12} : std::vector<int>{12}) {
    for (const std::string& candidate : blas_candidates(major)) {
      const platform::Library library = platform::open_library(candidate);
      const std::string problem =
          library.handle == nullptr ? library.problem : open(library.handle);
      if (is_open()) return;
      if (note_.empty()) note_ = problem;
    }
  }
  if (note_.empty())
    note_ = std::string("cuBLAS ") + (takes_13 ? "13 or 12" : "12") + " was not found";
}

std::string CuBlas::open(void* library) {
  Blas& table = api_;
  const char* missing = nullptr;
  MINNOW_BLAS_CALLS(MINNOW_BIND)
  if (missing != nullptr) return std::string("the cuBLAS that was found lacks ") + missing;
  const std::string path = platform::library_path(reinterpret_cast<void*>(api_.create.unchecked));
  try {
    start();
  } catch (const Error& error) {
    close();
    // This throws if the fault was the GPU's.
    context_.wait();
    // cuBLAS often gives other statuses when memory is short.
    constexpr std::size_t kAmpleBytes = std::size_t{512} << 20U;
    lacked_memory_ =
        error.kind() == ErrorKind::out_of_memory || context_.free_bytes() < kAmpleBytes;
    const std::string text = error.what();
    const std::size_t last_line = text.rfind('\n') + 1;
    return path + " does not start: " + text.substr(last_line, text.size() - last_line - 1);
  }
  note_ = path;
  return "";
}

// One that is older than the GPU may fail only at its first matmul.
void CuBlas::start() {
  constexpr std::size_t kWorkspaceBytes = std::size_t{16} << 10U;
  Handle handle = nullptr;
  check(api_.create.symbol, api_.create.unchecked(&handle));
  handle_ = handle;
  check(api_.set_stream.symbol, api_.set_stream.unchecked(handle_, stream_));
  const Address memory = context_.allocate(kWorkspaceBytes + 8 * sizeof(float));
  if (memory == 0) throw Error(ErrorKind::out_of_memory, "The GPU is full.");
  const Floats factor{memory + kWorkspaceBytes};
  try {
    multiply({factor, factor, factor + 4, 2, 2, 2}, 0, 2, {memory, kWorkspaceBytes});
    context_.wait();
  } catch (const Error&) {
    context_.free(memory);
    throw;
  }
  context_.free(memory);
}

void CuBlas::close() noexcept {
  if (is_open()) api_.destroy.unchecked(handle_);
  handle_ = nullptr;
  applied_ = {};
}

void CuBlas::check(const char* symbol, Status status) const {
  if (status == 0) return;
  // An earlier kernel's fault often surfaces here, and only the driver can name it.
  if (!context_.is_capturing()) call(driver().wait_for_stream, stream_);
  const std::string detail =
      std::string("\n") + symbol + " gave the status " + std::to_string(status) + ".";
  if (status == kBlasOutOfMemory) throw Error(ErrorKind::out_of_memory, kGpuIsFull + detail);
  throw Error(ErrorKind::device,
              "cuBLAS failed.\nThe GPU may be short of memory, or cuBLAS may not suit it. "
              "MINNOW_CUBLAS=false does without cuBLAS." +
                  detail);
}

// Devices that share the handle may differ in these.
void CuBlas::apply(const BlasSettings& settings) {
  if (settings.workspace != applied_.workspace ||
      settings.workspace_bytes != applied_.workspace_bytes) {
    check(api_.set_workspace.symbol,
          api_.set_workspace.unchecked(handle_, settings.workspace, settings.workspace_bytes));
    applied_ = {settings.workspace, settings.workspace_bytes, applied_.allows_tf32};
  }
  if (settings.allows_tf32 == applied_.allows_tf32) return;
  check(api_.set_math.symbol,
        api_.set_math.unchecked(handle_, settings.allows_tf32 ? kBlasTf32Math : kBlasDefaultMath));
  applied_ = settings;
}

// cuBLAS is column-major, so it is asked for the transpose: c' = b' a'.
void CuBlas::multiply(const op::MatMul& o, Index first_row, Index rows,
                      const BlasSettings& settings) {
  const int n = blas_size(o.n);
  const int k = blas_size(o.k);
  const float one = 1;
  const float zero = 0;
  const Floats a = o.a + (o.transpose_a ? first_row : first_row * o.k);
  const Floats c = o.c + first_row * o.n;
  const auto form = [](bool transposed) { return transposed ? kBlasTransposed : kBlasPlain; };
  apply(settings);
  check(
      api_.multiply.symbol,
      api_.multiply.unchecked(handle_, form(o.transpose_b), form(o.transpose_a), n, blas_size(rows),
                              k, &one, o.b.address, o.transpose_b ? k : n, a.address,
                              o.transpose_a ? blas_size(o.m) : k, &zero, c.address, n));
}

}  // namespace minnow::cuda
