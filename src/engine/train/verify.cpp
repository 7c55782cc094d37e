#include "train/verify.h"

#include <cmath>
#include <cstring>

namespace minnow {
namespace {

using Memory = std::vector<unsigned char>;

// Runs `operation`, whose addresses are offsets into `memory`, and returns what it leaves.
Memory run_on(Device& device, Op operation, const Step& step, Memory memory) {
  const Scratch scratch = scratch_of(operation);
  const Buffer block = device.pool().allocate(memory.size(), "verify_device()", "operands");
  const auto start = block.as<unsigned char>();
  for_each_address(operation,
                   [start](std::uint64_t& at, Access /*access*/) { at += start.address; });
  device.upload(start, memory.data(), length(memory));
  device.run(&operation, 1, step);
  device.download(memory.data(), start, length(memory));
  std::fill_n(memory.data() + scratch.at.address, bytes_of<float>(scratch.count), 0);
  return memory;
}

struct Distance {
  double apart = 0;
  double size = 0;

  // Counts only the values that either device changed.
  template <class T>
  void add(const Memory& before, const Memory& wanted, const Memory& got, std::size_t begin,
           std::size_t end) {
    for (std::size_t at = begin; at + sizeof(T) <= end; at += sizeof(T)) {
      const auto value = [at](const Memory& memory) {
        T read{};
        std::memcpy(&read, &memory[at], sizeof read);
        return static_cast<double>(read);
      };
      if (value(wanted) == value(before) && value(got) == value(before)) continue;
      apart += std::pow(value(got) - value(wanted), 2);
      size += std::pow(value(wanted), 2);
    }
  }

  [[nodiscard]] double relative() const {
    if (apart == 0) return 0;
    return std::isnan(apart) ? HUGE_VAL : std::sqrt(apart / size);
  }
};

// A training step with all of its memory in one block.
class Probe {
 public:
  Probe(const Model& model, Index rows) {
    const Plan plan = make_plan(model, {Mode::train, rows, true});
    // Offset 0 would read as a null pointer.
    memory_.resize(Pool::kGranule);
    for (const RegionSize& size : all_regions(model, plan)) {
      starts_[static_cast<std::size_t>(size.region)] = memory_.size();
      memory_.resize(memory_.size() + Pool::padded(size.bytes));
    }
    const Plan bound = bind_plan(plan, starts_);
    std::copy_n(reinterpret_cast<const unsigned char*>(plan.constants.data()),
                bytes_of<float>(length(plan.constants)), memory_.data() + start(Region::constants));
    for (const Weight& weight : model.network.weights()) {
      const Floats values = Floats{start(Region::weights)} + weight.offset;
      randomize(values, weight.count, weight.spec.learned ? -0.5 : 0.5);
    }
    // Values from 0 to 1 suit every input, target and sample weight.
    for (std::size_t i = 0; i < bound.fields.size(); ++i) {
      randomize(bound.fields[i], rows * bound.field_widths[i], 0);
    }
    add_data_operations(bound.fields[0], rows, bound.field_widths[0]);
    ops_.insert(ops_.end(), bound.ops.begin(), bound.ops.end());
    step_ = model.optimizer->step({3, 3, 0.01});
  }

  void compare(Device& reference, Device& candidate, std::map<std::string, double>& errors) {
    for (const Op& operation : ops_) {
      Memory wanted = run_on(reference, operation, step_, memory_);
      const Memory got = run_on(candidate, operation, step_, memory_);
      // The fault follows the totals, and all else is floats.
      const std::size_t totals = start(Region::totals);
      const std::size_t fault = start(Region::fault);
      Distance distance;
      distance.add<float>(memory_, wanted, got, 0, totals);
      distance.add<double>(memory_, wanted, got, totals, fault);
      distance.add<std::uint64_t>(memory_, wanted, got, fault, fault + sizeof(Fault));
      distance.add<float>(memory_, wanted, got, fault + sizeof(Fault), memory_.size());
      double& error = errors[kOpNames[operation.index()]];
      error = std::max(error, distance.relative());
      memory_ = std::move(wanted);
    }
  }

 private:
  [[nodiscard]] std::uint64_t start(Region region) const {
    return starts_[static_cast<std::size_t>(region)];
  }

  void randomize(Floats at, Index count, double low) {
    for (Index i = 0; i < count; ++i) {
      const std::uint64_t place = (at + i).address;
      const auto value = static_cast<float>(low + random_uniform(1, place));
      std::memcpy(&memory_[place], &value, sizeof value);
    }
  }

  // Sources and executors run these, so no plan has them.
  void add_data_operations(Floats inputs, Index rows, Index width) {
    const Indices order{memory_.size()};
    const Floats copy{(order + rows).address};
    memory_.resize((copy + rows * width).address);
    std::vector<std::int32_t> shuffled(static_cast<std::size_t>(rows));
    random_permutation(1, shuffled);
    std::memcpy(&memory_[order.address], shuffled.data(), bytes_of<std::int32_t>(rows));
    ops_.emplace_back(op::Fill{copy, rows * width, 0.5F});
    ops_.emplace_back(op::Gather{inputs, order, copy, rows, width});
  }

  RegionAddresses starts_{};
  Memory memory_;
  std::vector<Op> ops_;
  Step step_;
};

}  // namespace

void compare_devices(Device& reference, Device& candidate, const Model& model, Index rows,
                     std::map<std::string, double>& errors) {
  Probe(model, rows).compare(reference, candidate, errors);
}

}  // namespace minnow
