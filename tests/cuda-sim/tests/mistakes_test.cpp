// A planted mistake for each of the simulator's rules, to show that the rule bites. Each runs in a
// process of its own.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <thread>

#include "tests/rig.h"

extern "C" int nvmlShutdown();
extern "C" int nvmlDeviceGetHandleByUUID(const char* uuid, void** handle);

namespace {

int count = 0;

// Ends as the child does.
void in_fork(void (*action)()) {
  if (fork() == 0) {
    action();
    std::_Exit(0);
  }
  int status = 0;
  wait(&status);
  std::_Exit(WEXITSTATUS(status));
}

TEST(Simulator, AcceptsACorrectProgram) {
  SHOWS(Rig r; r.launch("touch", r.memory, 1, 16); r.multiply(0, 4, 8);
        return r.first_of(r.memory + 32) == 10);
}

TEST(Simulator, RefusesMistakesInStarting) {
  REFUSES("oldest interface", reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "cuMemAlloc"))());
  REFUSES("before cuInit", cuDeviceGetCount(&count));
  REFUSES("with flags", cuInit(1));
  REFUSES("forked", cuInit(0); in_fork([] { cuDeviceGetCount(&count); }));
  REFUSES("while the process exits", std::atexit([] { cuDeviceGetCount(&count); }); cuInit(0);
          std::exit(0));
  REFUSES_RIG("no such device", cuDeviceGet(&count, 1));
  REFUSES("has not started", void* gpu;
          nvmlDeviceGetHandleByUUID("GPU-a05e1f00-0000-4000-8000-000000000000", &gpu));
  REFUSES("shut down more often", nvmlShutdown());
}

TEST(Simulator, RefusesMistakesWithContexts) {
  REFUSES("no current context", CUcontext c; CUdeviceptr p; cuInit(0);
          cuDevicePrimaryCtxRetain(&c, 0); cuMemAlloc(&p, 4));
  REFUSES_RIG("no current context", std::thread([&r] { r.wait(); }).join());
  REFUSES_RIG("outlives its context", cuDevicePrimaryCtxRelease(0));
  REFUSES("released more often", cuInit(0); cuDevicePrimaryCtxRelease(0));
  REFUSES("has been released", CUcontext c; cuInit(0); cuDevicePrimaryCtxRetain(&c, 0);
          cuDevicePrimaryCtxRelease(0); cuCtxPushCurrent(c));
  const auto on_second_gpu = [](Rig& r) {
    cuDevicePrimaryCtxRetain(&r.context, 1);
    cuCtxPushCurrent(r.context);
  };
  REFUSES("another context", setenv("CUDA_SIM_CARDS", "999:86,999:86", 1); Rig r; on_second_gpu(r);
          r.wait());
  REFUSES("another GPU's memory", setenv("CUDA_SIM_CARDS", "999:86,999:86", 1); Rig r;
          on_second_gpu(r); cuMemFree(r.memory));
  REFUSES_RIG("never popped", for (int i = 0; i < 9; ++i) cuCtxPushCurrent(r.context));
  REFUSES_RIG("has been destroyed", cuEventDestroy(r.event); cuEventRecord(r.event, r.stream));
  REFUSES_RIG("wrong kind", cuStreamSynchronize(reinterpret_cast<CUstream>(r.event)));
}

TEST(Simulator, RefusesMistakesWithMemory) {
  EXPECT_EXIT(
      {
        Rig r;
        count = *static_cast<volatile float*>(Rig::at(r.memory));
      },
      testing::KilledBySignal(SIGSEGV), "");
  REFUSES_RIG("not the device's", r.run("touch", reinterpret_cast<CUdeviceptr>(r.pinned)));
  REFUSES_RIG("out of bounds", r.run("touch", r.memory + 60));
  REFUSES_RIG("out of bounds", r.run("touch", r.memory - 4));
  REFUSES_RIG("misaligned", r.run("touch", r.memory + 2));
  REFUSES_RIG("no bytes", cuMemAlloc(&r.memory, 0));
  REFUSES_RIG("has been freed", cuMemFree(r.memory); cuMemFree(r.memory));
  REFUSES_RIG("within a block", cuMemFree(r.memory + 4));
  REFUSES_RIG("not pinned", cuMemFreeHost(&count));
  REFUSES_RIG("has been freed", r.launch("touch", r.memory); cuMemFree(r.memory); r.wait());
  SHOWS(Rig r; return std::isnan(r.first_of(r.memory)) && r.memory % 512 == 256);
  SHOWS(Rig r; return cuMemAlloc(&r.memory, std::size_t{4} << 30U) == CUDA_ERROR_OUT_OF_MEMORY);
  REFUSES("spills", setenv("CUDA_SIM_CARDS", "999:86:overcommits", 1); Rig r;
          cuMemAlloc(&r.memory, std::size_t{1} << 30U));
}

TEST(Simulator, RefusesMistakesWithStreams) {
  REFUSES_RIG("stream 0", cuMemcpyHtoDAsync(r.memory, r.pinned, 4, nullptr));
  REFUSES_RIG("waits for other libraries", cuStreamCreate(&r.stream, 0));
  REFUSES_RIG("pageable", cuMemcpyHtoDAsync(r.memory, &count, 4, r.stream));
  REFUSES_RIG("past the end of pinned", cuMemcpyHtoDAsync(r.workspace, r.pinned, 68, r.stream));
  REFUSES_RIG("changed or was freed", cuMemcpyHtoDAsync(r.memory, r.pinned, 4, r.stream);
              *r.pinned = 1; r.wait());
  REFUSES_RIG("changed or was freed", cuMemcpyHtoDAsync(r.memory, r.pinned, 4, r.stream);
              cuMemFreeHost(r.pinned); r.wait());
  REFUSES_RIG("never recorded", cuEventSynchronize(r.event));
  REFUSES_RIG("work queued", r.launch("touch", r.memory); cuStreamDestroy(r.stream));
  // A result is there only after a wait that covers it.
  SHOWS(Rig r; r.launch("touch", r.memory); cuEventRecord(r.event, r.stream);
        cuMemcpyDtoHAsync(r.pinned, r.memory, 4, r.stream); cuEventSynchronize(r.event);
        const bool early = std::isnan(*r.pinned); r.wait(); return early && *r.pinned == 0);
}

TEST(Simulator, RefusesMistakesInLaunches) {
  REFUSES_RIG("empty grid", r.launch("touch", r.memory, 0));
  REFUSES_RIG("beyond its limits", r.launch("touch", r.memory, 1, 1, 65536));
  REFUSES_RIG("launch bounds", r.launch("touch", r.memory, 1, 257));
  REFUSES_RIG("48 KiB", r.launch("touch", r.memory, 1, 1, 1, 49153));
  REFUSES_RIG("than the GPU has", CUfunction kernel = nullptr;
              cuModuleGetFunction(&kernel, r.module, "touch"); cuFuncSetAttribute(
                  kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 100 << 10));
  REFUSES_RIG("4096 bytes", r.launch("vast", 0));
  REFUSES_RIG("argument's size", r.launch("misdeclared", 0));
  REFUSES_RIG("out of bounds", r.run("overrun_argument", 0));
  REFUSES_RIG("does not give its argument's size", CUfunction kernel = nullptr;
              cuModuleGetFunction(&kernel, r.module, "touch"); void* arguments[] = {&r.memory};
              cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, r.stream, arguments, nullptr));
  REFUSES_RIG("still queued", r.launch("touch", r.memory); cuModuleUnload(r.module); r.wait());
}

TEST(Simulator, RefusesMistakesInKernels) {
  REFUSES_RIG("was not written", r.run("read_unwritten", r.memory));
  REFUSES_RIG("shared access out of bounds", r.run("overrun_shared", r.memory));
  REFUSES_RIG("barrier is missing", r.run("read_too_soon", r.memory));
  REFUSES_RIG("barrier is missing", r.run("write_too_soon", r.memory));
  for (const char* kernel : {"first_waits", "second_waits", "two_barriers"}) {
    REFUSES_RIG("not every thread reaches", r.run(kernel, r.memory));
  }
  REFUSES_RIG("race on global memory", r.run("read_neighbour", r.memory));
  REFUSES_RIG("race on global memory", r.run("last_wins", r.memory));
  REFUSES_RIG("not every thread reaches", r.launch("one_warp_waits", r.memory, 1, 64); r.wait());
  REFUSES_RIG("not in the warp", r.run("swap_pairs", r.memory));
  REFUSES_RIG("not every thread reaches", r.launch("some_swap", r.memory, 1, 32); r.wait());
  REFUSES_RIG("barrier is missing", r.launch("swap_as_barrier", r.memory, 1, 32, 1, 128); r.wait());
  SHOWS(Rig r; r.launch("swap_pairs", r.memory, 1, 32); return r.first_of(r.memory) == 1);
  // A result that depends on the order of blocks or warps does not repeat.
  SHOWS(Rig r; r.launch("last_wins", r.memory, 3, 1); const float first = r.first_of(r.memory);
        r.launch("last_wins", r.memory, 3, 1); return r.first_of(r.memory) != first);
  SHOWS(Rig r; r.launch("last_warp_wins", r.memory, 1, 64);
        const float first = r.first_of(r.memory); r.launch("last_warp_wins", r.memory, 1, 64);
        return r.first_of(r.memory) != first);
}

TEST(Simulator, TakesAVoteOfAWholeWarpOnly) {
  const std::string vote = "vote.sync.ballot.b32 %r2, %p1, -1;";
  SHOWS(Rig r("setp.lt.u32 %p1, %r0, 3;" + vote +
              "cvt.rn.f32.u32 %f1, %r2; @!%p0 bra end; st.global.f32 [%rd0], %f1;");
        r.launch("own", r.memory, 1, 32); return r.first_of(r.memory) == 7);
  REFUSES("not in the warp", Rig r(vote); r.run("own", 0));
  REFUSES("not every thread reaches", Rig r("@%p0 bra end;" + vote); r.launch("own", 0, 1, 32);
          r.wait());
}

TEST(Simulator, RunsACaptureOnlyWhenItsGraphIsLaunched) {
  SHOWS(Rig r; CUgraphExec graph = r.captured("touch", r.memory);
        const float before = r.first_of(r.memory + 4); cuGraphLaunch(graph, r.stream);
        cuGraphExecDestroy(graph); return std::isnan(before) && r.first_of(r.memory + 4) == 1);
  SHOWS(Rig r; r.begin_capture(); setenv("CUDA_SIM_FAIL", "2:cuLaunchKernel", 1);
        r.launch("touch", r.memory); auto* graph = reinterpret_cast<CUgraph>(&r);
        return cuStreamEndCapture(r.stream, &graph) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED &&
               graph == nullptr && r.wait() == CUDA_SUCCESS);
}

TEST(Simulator, RefusesMistakesWithGraphs) {
  REFUSES_RIG("during a capture", r.begin_capture(); r.wait());
  REFUSES_RIG("during a capture", cuEventRecord(r.event, r.stream); r.begin_capture();
              cuEventSynchronize(r.event));
  REFUSES_RIG("during a capture", r.begin_capture(); cuEventRecord(r.event, r.stream));
  REFUSES_RIG("during a capture", r.begin_capture(); cuMemAlloc(&r.memory, 4));
  REFUSES_RIG("during a capture", r.begin_capture(); cuMemFree(r.memory));
  REFUSES_RIG("during a capture", r.begin_capture();
              cuMemcpyHtoDAsync(r.memory, r.pinned, 4, r.stream));
  REFUSES_RIG("never ended", r.begin_capture(); r.begin_capture());
  REFUSES_RIG("never ended", r.begin_capture(); cuStreamDestroy(r.stream));
  REFUSES_RIG("bars other", cuStreamBeginCapture(r.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  REFUSES_RIG("did not begin", r.begin_capture(); std::thread([&r] {
                                                    cuCtxPushCurrent(r.context);
                                                    CUgraph graph = nullptr;
                                                    cuStreamEndCapture(r.stream, &graph);
                                                  }).join());
  REFUSES_RIG("has been freed", CUgraphExec graph = r.captured("touch", r.memory);
              cuMemFree(r.memory); cuGraphLaunch(graph, r.stream); r.wait());
  REFUSES_RIG("has been destroyed", CUgraphExec graph = r.captured("touch", r.memory);
              cuGraphExecDestroy(graph); cuGraphLaunch(graph, r.stream));
}

TEST(Simulator, EndsAContextWhoseLaunchIsTooLong) {
  // By the simulator's reckoning, that kernel takes 18 microseconds for one thread.
  const auto status = [](const char* seconds, unsigned blocks) {
    setenv("CUDA_SIM_WATCHDOG", seconds, 1);
    Rig r;
    r.launch("dawdle", 0, blocks, 256);
    return r.wait();
  };
  SHOWS(return status("2e-5", 1) == CUDA_SUCCESS);
  SHOWS(return status("1e-5", 1) == CUDA_ERROR_LAUNCH_TIMEOUT);
  SHOWS(return status("2e-5", 20) == CUDA_ERROR_LAUNCH_TIMEOUT);
}

TEST(Simulator, JudgesImagesAsAGpuWould) {
  SHOWS(Rig r; CUfunction f;
        return cuModuleGetFunction(&f, r.module, "absent") == CUDA_ERROR_NOT_FOUND);
  SHOWS(Rig r;
        return cuModuleLoadData(&r.module, fatbin(90).data()) == CUDA_ERROR_NO_BINARY_FOR_GPU);
  SHOWS(Rig r; return cuModuleLoadData(&r.module, fatbin(75, 10).data()) ==
                      CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  SHOWS(Rig r; return cuModuleLoadData(&r.module, fatbin(75).data()) == CUDA_SUCCESS);
  SHOWS(Rig r;
        return cuModuleLoadData(&r.module, ptx_text("", 90).c_str()) == CUDA_ERROR_INVALID_PTX);
  SHOWS(Rig r; return cuModuleLoadData(&r.module, "no kernels") == CUDA_ERROR_INVALID_IMAGE);
  REFUSES_RIG("misaligned fatbin", std::memcpy(r.pinned + 1, fatbin(75).data(), 4);
              cuModuleLoadData(&r.module, r.pinned + 1));
}

TEST(Simulator, RefusesMistakesWithCublas) {
  REFUSES("too new", setenv("CUDA_SIM_CARDS", "2048:61", 1); Rig r);
  REFUSES("too new", setenv("CUDA_SIM_DRIVER", "12090", 1); Rig r);
  REFUSES_RIG("leading dimension", r.multiply(0, 4, 8, 1));
  REFUSES_RIG("overlaps", r.multiply(0, 4, 7));
  REFUSES_RIG("out of bounds", r.multiply(0, 4, 13));
  REFUSES_RIG("misaligned or too small",
              cublasSetWorkspace(r.blas, Rig::at(r.workspace + 16), 16384));
  REFUSES_RIG("smaller than was asked for", setenv("CUDA_SIM_WORKSPACE", "16385", 1);
              r.multiply(0, 4, 8));
  REFUSES_RIG("no workspace", cublasSetStream(r.blas, r.stream); r.multiply(0, 4, 8));
  SHOWS(Rig r; r.run("touch", r.workspace); r.multiply(0, 4, 8);
        return std::isnan(r.first_of(r.workspace)));
}

TEST(Simulator, FailsOnRequestAndKeepsAFault) {
  SHOWS(Rig r; setenv("CUDA_SIM_FAIL", "2:2", 1);
        const auto take = [&r] { return cuMemAlloc(&r.memory, 4); };
        return take() == CUDA_SUCCESS && take() == CUDA_ERROR_OUT_OF_MEMORY &&
               take() == CUDA_SUCCESS);
  SHOWS(Rig r; setenv("CUDA_SIM_FAIL", "700:cuStreamSynchronize", 1); r.wait();
        unsetenv("CUDA_SIM_FAIL"); return cuMemFree(r.memory) == CUDA_ERROR_ILLEGAL_ADDRESS);
  SHOWS(Rig r; setenv("CUDA_SIM_FAIL", "neighbour:2", 1);
        const auto take = [&r] { return cuMemAlloc(&r.memory, 4); };
        return take() == CUDA_SUCCESS && take() != CUDA_SUCCESS && take() != CUDA_SUCCESS);
  SHOWS(setenv("CUDA_VISIBLE_DEVICES", "", 1); return cuInit(0) == CUDA_ERROR_NO_DEVICE);
}

}  // namespace
