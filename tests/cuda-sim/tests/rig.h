// A correct start on the simulator, with small kernels of its own, for tests to go wrong from.
#pragma once

#include <cublas_v2.h>
#include <cuda.h>

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#define REFUSES(words, ...) EXPECT_EXIT({ __VA_ARGS__; }, testing::ExitedWithCode(70), words)
#define REFUSES_RIG(words, ...) REFUSES(words, Rig r; __VA_ARGS__)
// The statements end by returning whether the simulator behaved as it should.
#define SHOWS(...) \
  EXPECT_EXIT(std::_Exit([&] { __VA_ARGS__; }() ? 0 : 1), testing::ExitedWithCode(0), "")

// Each starts with its argument in %rd0, its thread's number in %r0 and %f0, four times that in %r1
// and %rd1, and whether it is the first thread in %p0.
inline const std::map<std::string, std::string> kKernels{
    {"touch", "add.s64 %rd2, %rd0, %rd1; st.global.f32 [%rd2], %f0;"},
    {"last_wins", "cvt.rn.f32.u32 %f1, %ctaid.x; st.global.f32 [%rd0], %f1;"},
    {"last_warp_wins", "st.volatile.global.f32 [%rd0], %f0;"},
    {"read_unwritten", "ld.shared.f32 %f1, [shared];"},
    {"overrun_shared", "st.shared.f32 [shared+64], %f0;"},
    {"overrun_argument", "ld.param.u32 %r2, [argument+8];"},
    {"read_too_soon",
     "st.shared.f32 [%r1], %f0; bar.sync 0; st.shared.f32 [%r1], %f0;"
     "xor.b32 %r2, %r1, 4; ld.shared.f32 %f1, [%r2];"},
    {"write_too_soon",
     "st.shared.f32 [%r1], %f0; bar.sync 0; ld.shared.f32 %f1, [shared];"
     "@%p0 bra end; st.shared.f32 [shared], %f0;"},
    {"read_neighbour",
     "add.s64 %rd2, %rd0, %rd1; st.global.f32 [%rd2], %f0; ld.global.f32 %f1, [%rd0];"},
    {"first_waits", "@!%p0 bra end; bar.sync 0;"},
    {"second_waits", "@%p0 bra end; bar.sync 0;"},
    {"two_barriers", "@%p0 bra other; bar.sync 0; bra end; other: bar.sync 0;"},
    {"one_warp_waits", "setp.lt.u32 %p1, %r0, 32; @%p1 bra end; bar.sync 0;"},
    {"swap_pairs",
     "shfl.sync.bfly.b32 %f1|%p1, %f0, 1, 31, -1; @!%p0 bra end; st.global.f32 [%rd0], %f1;"},
    {"some_swap", "@%p0 bra end; shfl.sync.bfly.b32 %f1|%p1, %f0, 2, 31, -1;"},
    {"swap_as_barrier",
     "st.shared.f32 [%r1], %f0; shfl.sync.bfly.b32 %f1|%p1, %f0, 1, 31, -1;"
     "ld.shared.f32 %f1, [shared];"},
    {"dawdle",
     "mov.u32 %r2, 0; again: add.s32 %r2, %r2, 1; setp.lt.s32 %p1, %r2, 1000; @%p1 bra again;"}};

inline std::string ptx_kernel(const std::string& name, const std::string& body, int bytes = 8) {
  return ".visible .entry " + name + "(.param .align 8 .b8 argument[" + std::to_string(bytes) +
         "]) .maxntid 256, 1, 1 {"
         ".reg .pred %p<4>; .reg .b32 %r<4>; .reg .f32 %f<4>; .reg .b64 %rd<4>;"
         "ld.param.u64 %rd0, [argument]; mov.u32 %r0, %tid.x; cvt.rn.f32.u32 %f0, %r0;"
         "shl.b32 %r1, %r0, 2; cvt.u64.u32 %rd1, %r1; setp.eq.s32 %p0, %r0, 0;" +
         body + " end: ret; }\n";
}

// Those kernels, and one named "own".
inline std::string ptx_text(const std::string& own = "", int target = 50, int version = 8) {
  std::string text = ".version " + std::to_string(version) + ".0\n.target sm_" +
                     std::to_string(target) + "\n.extern .shared .align 16 .b8 shared[];\n";
  for (const auto& [name, body] : kKernels) text += ptx_kernel(name, body);
  return text + ptx_kernel("vast", "", 5000) + ptx_kernel("misdeclared", "", 16) +
         ptx_kernel("own", own);
}

// With nothing but PTX.
inline std::vector<std::uint64_t> fatbin(int target, int version = 8) {
  const std::string ptx = ptx_text("", target, version);
  const std::uint64_t words = ptx.size() / 8 + 1;
  std::vector<std::uint64_t> image(6 + words);
  image[0] = 0x00100001BA55ED50;
  image[1] = 8 * (4 + words);
  image[2] = (std::uint64_t{32} << 32U) | 1U;
  image[3] = 8 * words;
  std::memcpy(&image[6], ptx.data(), ptx.size());
  return image;
}

struct Rig {
  explicit Rig(const std::string& own_kernel = "") {
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxPushCurrent(context);
    cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    cuMemAlloc(&memory, 64);
    cuMemAlloc(&workspace, 16384);
    cuMemAllocHost(reinterpret_cast<void**>(&pinned), 64);
    cuModuleLoadData(&module, ptx_text(own_kernel).c_str());
    cublasCreate(&blas);
    cublasSetStream(blas, stream);
    cublasSetWorkspace(blas, at(workspace), 16384);
  }

  static float* at(CUdeviceptr address) { return reinterpret_cast<float*>(address); }

  void launch(const char* name, CUdeviceptr argument, unsigned blocks_x = 1, unsigned threads = 2,
              unsigned blocks_y = 1, unsigned shared_bytes = 64) const {
    CUfunction function = nullptr;
    cuModuleGetFunction(&function, module, name);
    std::size_t bytes = sizeof argument;
    void* extras[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &argument, CU_LAUNCH_PARAM_BUFFER_SIZE,
                      &bytes, CU_LAUNCH_PARAM_END};
    cuLaunchKernel(function, blocks_x, blocks_y, 1, threads, 1, 1, shared_bytes, stream, nullptr,
                   extras);
  }

  void run(const char* name, CUdeviceptr argument) const {
    launch(name, argument);
    wait();
  }

  // Of 2 by 2 matrices at these offsets in `memory`.
  void multiply(int a, int b, int c, int leading = 2) const {
    const float one = 1;
    const float zero = 0;
    cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &one, at(memory) + a, leading,
                at(memory) + b, 2, &zero, at(memory) + c, 2);
    wait();
  }

  void begin_capture() const { cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL); }

  // Of one launch.
  [[nodiscard]] CUgraphExec captured(const char* name, CUdeviceptr argument) const {
    begin_capture();
    launch(name, argument);
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    cuStreamEndCapture(stream, &graph);
    cuGraphInstantiateWithFlags(&executable, graph, 0);
    cuGraphDestroy(graph);
    return executable;
  }

  CUresult wait() const { return cuStreamSynchronize(stream); }

  [[nodiscard]] float first_of(CUdeviceptr address) const {
    float value = 0;
    cuMemcpyDtoHAsync(&value, address, sizeof value, stream);
    wait();
    return value;
  }

  CUcontext context = nullptr;
  CUstream stream = nullptr;
  CUevent event = nullptr;
  CUdeviceptr memory = 0;
  CUdeviceptr workspace = 0;
  float* pinned = nullptr;
  CUmodule module = nullptr;
  cublasHandle_t blas = nullptr;
};
