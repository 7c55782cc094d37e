#include "support/devices.h"

#include "cpu/cpu_device.h"
#include "support/deferred_device.h"

namespace minnow::test {
namespace {

// Tests are listed before any runs, so this must not open a device.
std::vector<DeviceFactory> list_factories() {
  std::vector<DeviceFactory> factories;
  for (const std::string& set : supported_instruction_sets()) {
    factories.push_back({set, [set](int threads) { return make_cpu_device(threads, set); }});
  }
  // Keeps the tests themselves to the Device interface.
  factories.push_back(
      {"deferred", [](int threads) { return std::make_unique<DeferredDevice>(threads); }});
#if defined(MINNOW_TEST_GPU)
  // The tests' models are small, and would otherwise never reach cuBLAS.
  CudaOptions with_blas;
  with_blas.batches_models = false;
  factories.push_back(cuda_factory("cuda", with_blas));
  factories.push_back(cuda_factory("cuda_own_matmul", {/*wants_blas=*/false}));
#endif
  return factories;
}

}  // namespace

DeviceFactory cuda_factory(const std::string& name, const CudaOptions& options) {
  return {name, [options](int /*threads*/) {
            std::unique_ptr<Device> device = make_cuda_device(0, options);
            device->warm_up();
            return device;
          }};
}

const std::vector<DeviceFactory>& device_factories() {
  static const std::vector<DeviceFactory> factories = list_factories();
  return factories;
}

}  // namespace minnow::test
