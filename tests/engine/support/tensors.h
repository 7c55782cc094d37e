// Computes with tensors on a device, from arrays on the host.
#pragma once

#include "device/device.h"
#include "support/draws.h"
#include "tensor/gradients.h"

namespace minnow::test {

// Row-major.
struct Array {
  Shape shape;
  Reals values;
};

using Arrays = std::vector<Array>;
using Tensors = std::vector<Tensor>;
using Computation = std::function<Tensors(const Tensors& inputs)>;

// Without `rewrites`, every operation runs as it was recorded.
inline Arrays compute(Device& device, const Arrays& inputs, const Computation& computation,
                      bool rewrites = true) {
  Tape tape(Mode::predict, 1, 1);
  Tensors given;
  for (const Array& x : inputs) given.push_back(reshape(tape.field(x.shape), x.shape));
  Arrays results;
  for (const Tensor& y : computation(given)) {
    tape.output(data_of(y));
    results.push_back({y.shape(), {}});
  }
  Plan plan = rewrites ? std::move(tape).finish() : tape.draft();
  if (!rewrites) lay_out_scratch(plan);

  const auto take = [&device](std::size_t bytes) {
    return device.pool().allocate(bytes, "a", "b");
  };
  const Buffer workspace = take(plan.workspace_bytes);
  const Buffer constants = take(bytes_of<float>(length(plan.constants)));
  device.upload(constants.as<float>(), plan.constants.data(), length(plan.constants));
  RegionAddresses regions{};
  regions[static_cast<std::size_t>(Region::workspace)] = workspace.as<char>().address;
  regions[static_cast<std::size_t>(Region::constants)] = constants.as<char>().address;
  plan = bind_plan(plan, regions);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::vector<float> values(inputs[i].values.begin(), inputs[i].values.end());
    device.upload(plan.fields[i], values.data(), length(values));
  }
  device.run(plan.ops.data(), plan.ops.size(), {});
  for (std::size_t i = 0; i < results.size(); ++i) {
    std::vector<float> values(count_of(results[i].shape));
    device.download(values.data(), plan.outputs[i], length(values));
    results[i].values.assign(values.begin(), values.end());
  }
  return results;
}

}  // namespace minnow::test
