#include "tensor/rewrite.h"

#include <algorithm>
#include <optional>

namespace minnow {
namespace {

// An operation that is one function, with a dense result.
const op::Elementwise* lone_function(const Op& operation) {
  const auto* o = std::get_if<op::Elementwise>(&operation);
  const bool is_lone = o != nullptr && o->instruction_count == 1 && !o->fault;
  return is_lone && o->is_dense(o->outputs[0]) ? o : nullptr;
}

bool is_capped_relu(const op::Elementwise& o) {
  return o.code[0].function == Function::capped_relu && o.code[0].operands[1] == op::kConstant;
}

// The steps of an epilogue, in the order that they are taken.
enum Stage : std::size_t { kBias, kScale, kShift, kAddend, kRelu, kGate, kStages };

// The fields of an operation that can have an epilogue. Those that it lacks are null.
struct EpilogueFields {
  Floats* result;
  Index columns;
  std::array<Floats*, kStages> operands;
  bool* relu;
  float* ceiling = nullptr;

  // Takes that step, if it has it and has taken none after it.
  [[nodiscard]] bool take(Stage stage, Floats operand) const {
    for (std::size_t later = stage; later < kStages; ++later) {
      if (later == kRelu ? *relu : operands[later] != nullptr && *operands[later]) return false;
    }
    if (stage == kRelu) return *relu = true;
    if (operands[stage] != nullptr) *operands[stage] = operand;
    return operands[stage] != nullptr;
  }
};

std::optional<EpilogueFields> epilogue_of(Op& operation) {
  if (auto* o = std::get_if<op::MatMul>(&operation); o != nullptr && o->batches == 1) {
    return EpilogueFields{&o->c, o->n, {&o->bias, {}, {}, {}, {}, &o->gate}, &o->relu};
  }
  if (auto* o = std::get_if<op::Convolve>(&operation)) {
    return EpilogueFields{&o->y,
                          o->filters,
                          {&o->bias, &o->scale, &o->shift, &o->addend, {}, &o->gate},
                          &o->relu,
                          &o->ceiling};
  }
  if (auto* o = std::get_if<op::Depthwise>(&operation)) {
    return EpilogueFields{
        &o->y, o->window.channels, {&o->bias, &o->scale, &o->shift}, &o->relu, &o->ceiling};
  }
  if (auto* o = std::get_if<op::ConvolveTransposed>(&operation)) {
    return EpilogueFields{
        &o->y, o->window.channels, {&o->bias, {}, {}, {}, {}, &o->gate}, &o->relu};
  }
  return {};
}

// Whether the view has one value for each column of a dense matrix.
bool is_row_vector(const op::Elementwise& o, const op::StridedView& view, Index columns) {
  if (o.rank == 1)
    return o.count() == columns ? o.is_dense(view) : columns == 1 && view.strides[0] == 0;
  return o.rank == 2 && o.extents[0] == columns && view.strides[0] == 1 && view.strides[1] == 0;
}

// A fused operation takes its reader's place, where all operands are ready. The original is then
// dead.
class EpilogueFuser {
 public:
  explicit EpilogueFuser(Plan& plan) : plan_(plan), flow_(plan) {}

  void fuse(std::size_t reader) {
    const op::Elementwise* o = lone_function(plan_.ops[reader]);
    if (o == nullptr || !is_scratch(o->outputs[0].data.address)) return;
    if (o->input_count != info_of(o->code[0].function).arity && !is_capped_relu(*o)) return;
    for (int side = 0; side < std::min(o->input_count, 2); ++side) {
      const Dataflow::Buffer* buffer = dense_input(*o, side);
      if (buffer == nullptr || buffer->readers != 1 || !flow_.can_delay(buffer->writer, reader)) {
        continue;
      }
      Op fused = plan_.ops[buffer->writer];
      if (absorb(fused, *o, side)) {
        plan_.ops[reader] = fused;
        return;
      }
    }
  }

 private:
  [[nodiscard]] const Dataflow::Buffer* dense_input(const op::Elementwise& o, int i) const {
    return o.is_dense(o.inputs[i]) ? flow_.whole(o.inputs[i].data, o.count()) : nullptr;
  }

  // If `o` is ReLU's gradient, the values whose signs decide it.
  [[nodiscard]] Floats gate_of(const op::Elementwise& o, int side) const {
    if (o.code[0].function != Function::multiply_no_nan || side != 0) return {};
    const Dataflow::Buffer* derivative = dense_input(o, 1);
    const auto* step =
        derivative != nullptr ? lone_function(plan_.ops[derivative->writer]) : nullptr;
    if (step == nullptr || step->code[0].function != Function::heaviside) return {};
    const op::StridedView& signs = step->inputs[0];
    return step->is_dense(signs) && is_scratch(signs.data.address) ? signs.data : Floats{};
  }

  bool absorb(Op& producer, const op::Elementwise& o, int side) const {
    const Floats gate = gate_of(o, side);
    if (auto* unpooling = std::get_if<op::Unpooling>(&producer)) {
      unpooling->x = o.outputs[0].data;
      return gate && gate_by_maximum(*unpooling, gate);
    }
    const std::optional<EpilogueFields> fields = epilogue_of(producer);
    if (!fields) return false;
    *fields->result = o.outputs[0].data;
    if (gate) return fields->take(kGate, gate);
    const Function function = o.code[0].function;
    if (function == Function::relu) return fields->take(kRelu, {});
    if (is_capped_relu(o) && fields->ceiling != nullptr) {
      *fields->ceiling = o.code[0].constant;
      return fields->take(kRelu, {});
    }
    if (function != Function::add && function != Function::multiply) return false;
    const op::StridedView& other = o.inputs[1 - side];
    const bool by_column = is_row_vector(o, other, fields->columns);
    if (function == Function::multiply) return by_column && fields->take(kScale, other.data);
    if (by_column && (fields->take(kBias, other.data) || fields->take(kShift, other.data))) {
      return true;
    }
    return o.is_dense(other) && fields->take(kAddend, other.data);
  }

  // The largest of a window is positive just where ReLU passes its gradient. So the smaller result
  // of max pooling can be the gate, and its input need not be kept.
  bool gate_by_maximum(op::Unpooling& o, Floats gate) const {
    const auto* taps = flow_.whole(o.taps, o.window.outputs() * o.window.channels);
    if (taps == nullptr || o.gate) return false;
    const auto* pooling = std::get_if<op::Pooling>(&plan_.ops[taps->writer]);
    if (pooling == nullptr || !(pooling->x == gate)) return false;
    o.gate = pooling->y;
    return true;
  }

  Plan& plan_;
  Dataflow flow_;
};

}  // namespace

Dataflow::Dataflow(Plan& plan) : plan_(plan), buffers_(plan.scratch_bytes.size()) {
  std::size_t number = 0;
  const auto note = [&](std::uint64_t at, Access access) {
    if (!is_scratch(at)) {
      if (access == Access::write) persistent_writers_[region_of(at)].push_back(number);
      return;
    }
    Buffer& buffer = buffers_[scratch_number(at)];
    ++(access == Access::write ? buffer.writers : buffer.readers);
    (access == Access::write ? buffer.writer : buffer.last_reader) = number;
  };
  for (; number < plan.ops.size(); ++number) for_each_address(plan.ops[number], note);
  for (const Floats output : plan.outputs) note(output.address, Access::read);
}

const Dataflow::Buffer* Dataflow::whole(Floats data, Index count) const {
  if (!data || !is_scratch(data.address) || offset_of(data.address) != 0) return nullptr;
  const std::size_t number = scratch_number(data.address);
  const bool is_whole = plan_.scratch_bytes[number] == bytes_of<float>(count);
  return is_whole && buffers_[number].writers == 1 ? &buffers_[number] : nullptr;
}

bool Dataflow::can_delay(std::size_t from, std::size_t to) const {
  bool is_safe = true;
  for_each_address(plan_.ops[from], [&](std::uint64_t at, Access access) {
    if (is_scratch(at)) return;
    const std::vector<std::size_t>& writers = persistent_writers_[region_of(at)];
    const auto next = std::upper_bound(writers.begin(), writers.end(), from);
    if (access == Access::write || (next != writers.end() && *next < to)) is_safe = false;
  });
  return is_safe;
}

void remove_dead_operations(Plan& plan) {
  std::vector<bool> needed(plan.scratch_bytes.size());
  const auto is_needed = [&needed](std::uint64_t at) {
    return !is_scratch(at) || needed[scratch_number(at)];
  };
  const auto need = [&needed](std::uint64_t at, Access access) {
    if (access == Access::read && is_scratch(at)) needed[scratch_number(at)] = true;
  };
  const auto prune = [&is_needed](Floats& optional) {
    if (optional && !is_needed(optional.address)) optional = {};
  };
  for (const Floats output : plan.outputs) need(output.address, Access::read);
  for (auto operation = plan.ops.rbegin(); operation != plan.ops.rend(); ++operation) {
    bool live = false;
    for_each_address(*operation, [&](std::uint64_t at, Access access) {
      live = live || (access == Access::write && is_needed(at));
    });
    if (!live) *operation = op::Elementwise{};
    for_each_address(*operation, need);
    if (auto* o = std::get_if<op::Pooling>(&*operation)) prune(o->taps);
    if (auto* o = std::get_if<op::CrossEntropy>(&*operation)) prune(o->gradient);
    if (auto* o = std::get_if<op::Recur>(&*operation)) {
      prune(o->traces);
      prune(o->fed);
    }
  }
}

void elide_copies(Plan& plan, const std::vector<std::size_t>& copies) {
  if (copies.empty()) return;
  const Dataflow flow(plan);
  std::vector<std::uint64_t> homes(plan.scratch_bytes.size());
  const auto moved = [&homes](std::uint64_t at) {
    const std::uint64_t home = is_scratch(at) ? homes[scratch_number(at)] : 0;
    return home != 0 ? home + offset_of(at) : at;
  };
  // From the last, since one copy's destination can be the source of a later one.
  for (auto number = copies.rbegin(); number != copies.rend(); ++number) {
    const op::Elementwise* copy = lone_function(plan.ops[*number]);
    if (copy == nullptr || copy->input_count != 1 || !copy->is_dense(copy->inputs[0])) continue;
    const Dataflow::Buffer* source = flow.whole(copy->inputs[0].data, copy->count());
    if (source == nullptr || source->readers != 1) continue;
    homes[scratch_number(copy->inputs[0].data.address)] = moved(copy->outputs[0].data.address);
    plan.ops[*number] = op::Elementwise{};
  }
  relocate(plan, moved);
}

void fuse_epilogues(Plan& plan) {
  EpilogueFuser fuser(plan);
  for (std::size_t reader = 0; reader < plan.ops.size(); ++reader) fuser.fuse(reader);
}

void drop_removed_operations(Plan& plan) {
  const auto is_removed = [](const Op& operation) {
    const auto* o = std::get_if<op::Elementwise>(&operation);
    return o != nullptr && o->output_count == 0;
  };
  plan.ops.erase(std::remove_if(plan.ops.begin(), plan.ops.end(), is_removed), plan.ops.end());
  plan.ops.shrink_to_fit();
}

}  // namespace minnow
