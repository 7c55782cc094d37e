// cuBLAS in one context, where it can be had.
#pragma once

#include <string>

#include "cuda/api.h"
#include "device/primitive_ops.h"

namespace minnow::cuda {

class Context;

struct BlasSettings {
  Address workspace = 0;
  std::size_t workspace_bytes = 0;
  bool allows_tf32 = false;
};

// Every call needs the context to be current.
class CuBlas {
 public:
  // Takes the first cuBLAS that can multiply on this driver and GPU. Having none is no error.
  CuBlas(Context& context, Handle stream);
  void close() noexcept;

  [[nodiscard]] bool is_open() const { return handle_ != nullptr; }
  // The file that it came from, or else why there is none.
  [[nodiscard]] const std::string& note() const { return note_; }

  // Whether there is one, which might have started if more memory had been free.
  [[nodiscard]] bool lacked_memory() const { return !is_open() && lacked_memory_; }

  // Makes some rows of the result, without its bias, ReLU or gate.
  void multiply(const op::MatMul& o, Index first_row, Index rows, const BlasSettings& settings);

 private:
  // Returns why that library is no use, or "".
  std::string open(void* library);
  void start();
  void apply(const BlasSettings& settings);
  void check(const char* symbol, Status status) const;

  Context& context_;
  Blas api_;
  Handle stream_;
  Handle handle_ = nullptr;
  BlasSettings applied_;  // to the handle
  std::string note_;
  bool lacked_memory_ = false;
};

}  // namespace minnow::cuda
