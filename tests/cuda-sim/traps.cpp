// The real libraries export these bare names too, with older arguments: 32-bit sizes, or no handle.
#include <cstdio>
#include <cstdlib>

#define SIM_TRAP(name)                                                   \
  extern "C" void name() {                                               \
    std::fputs("cuda-sim: " #name " is the oldest interface\n", stderr); \
    std::_Exit(70);                                                      \
  }

SIM_TRAP(cuDeviceTotalMem)
SIM_TRAP(cuDeviceGetUuid)
SIM_TRAP(cuDevicePrimaryCtxRelease)
SIM_TRAP(cuCtxPushCurrent)
SIM_TRAP(cuCtxPopCurrent)
SIM_TRAP(cuMemGetInfo)
SIM_TRAP(cuMemAlloc)
SIM_TRAP(cuMemFree)
SIM_TRAP(cuMemAllocHost)
SIM_TRAP(cuMemcpyHtoDAsync)
SIM_TRAP(cuMemcpyDtoHAsync)
SIM_TRAP(cuStreamDestroy)
SIM_TRAP(cuStreamBeginCapture)
SIM_TRAP(cuGraphInstantiate)
SIM_TRAP(cuEventDestroy)
SIM_TRAP(cublasSgemm)
