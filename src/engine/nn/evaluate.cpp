#include "nn/evaluate.h"

#include "cpu/cpu_device.h"
#include "tensor/primitives.h"

namespace minnow {

std::vector<std::vector<float>> evaluate(Device& device, const std::vector<Tensor>& tensors) {
  Tape& tape = tensors.at(0).tape();
  for (const Tensor& x : tensors) tape.output(data_of(x));
  const Plan plan = std::move(tape).finish();
  device.warm_up();
  Pool& pool = device.pool();
  const Buffer constants =
      pool.allocate(bytes_of<float>(length(plan.constants)), "op", "constants");
  const Buffer workspace = pool.allocate(plan.workspace_bytes, "op", "activations");
  device.upload(constants.as<float>(), plan.constants.data(), length(plan.constants));
  RegionAddresses regions{};
  regions[static_cast<std::size_t>(Region::constants)] = constants.as<char>().address;
  regions[static_cast<std::size_t>(Region::workspace)] = workspace.as<char>().address;
  const Plan bound = bind_plan(plan, regions);
  device.run(bound.ops.data(), bound.ops.size(), Step{});
  std::vector<std::vector<float>> values;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    values.emplace_back(static_cast<std::size_t>(tensors[i].count()));
    device.download(values[i].data(), bound.outputs[i], tensors[i].count());
  }
  return values;
}

std::unique_ptr<Device> make_host_device() { return make_cpu_device(1, ""); }

}  // namespace minnow
