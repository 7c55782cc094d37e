#include "nn/rewrite.h"

#include <algorithm>
#include <map>
#include <optional>

namespace minnow {
namespace {

std::vector<int> count_readers(Plan& plan, std::size_t scratch_count) {
  std::vector<int> readers(scratch_count);
  for (const Floats output : plan.outputs) ++readers[scratch_number(output.address)];
  for (Op& operation : plan.ops) {
    for_each_address(operation, [&](std::uint64_t at, Access access) {
      if (access == Access::read && is_scratch(at)) ++readers[scratch_number(at)];
    });
  }
  return readers;
}

struct Epilogue {
  Floats& result;
  bool& rectify;
  Floats& gate;
};

std::optional<Epilogue> epilogue_of(Op& operation) {
  if (auto* o = std::get_if<op::MatMul>(&operation)) return Epilogue{o->c, o->rectify, o->gate};
  op::Convolution* o = std::get_if<op::Convolve>(&operation);
  if (o == nullptr) o = std::get_if<op::ConvolveTransposed>(&operation);
  if (o == nullptr) return {};
  return Epilogue{o->y, o->rectify, o->gate};
}

}  // namespace

void remove_dead_operations(Plan& plan, std::size_t scratch_count) {
  std::vector<bool> needed(scratch_count);
  for (const Floats output : plan.outputs) needed[scratch_number(output.address)] = true;
  std::vector<Op> kept;
  for (auto operation = plan.ops.rbegin(); operation != plan.ops.rend(); ++operation) {
    bool live = false;
    for_each_address(*operation, [&](std::uint64_t at, Access access) {
      if (access == Access::write && (!is_scratch(at) || needed[scratch_number(at)])) live = true;
    });
    if (!live) continue;
    for_each_address(*operation, [&](std::uint64_t at, Access access) {
      if (access == Access::read && is_scratch(at)) needed[scratch_number(at)] = true;
    });
    kept.push_back(*operation);
  }
  plan.ops.assign(kept.rbegin(), kept.rend());
}

void fuse_into_convolutions(Plan& plan, std::size_t scratch_count) {
  const auto convolves = [](const Op& o) { return std::holds_alternative<op::Convolve>(o); };
  if (std::none_of(plan.ops.begin(), plan.ops.end(), convolves)) return;
  const std::vector<int> readers = count_readers(plan, scratch_count);
  std::map<std::uint64_t, const op::Convolve*> makers;  // by result, of those with a single reader
  // A fused convolution takes its reader's place, where all operands are ready. The first is dead.
  for (Op& operation : plan.ops) {
    if (const auto* scaling = std::get_if<op::ScaleColumns>(&operation)) {
      const auto* source = makers[scaling->x.address];
      if (source != nullptr && !source->scale && !source->addend && scaling->scale &&
          scaling->shift && scaling->columns == source->filters) {
        op::Convolve fused = *source;
        std::tie(fused.scale, fused.shift, fused.y) =
            std::tie(scaling->scale, scaling->shift, scaling->y);
        operation = fused;
      }
    } else if (const auto* add = std::get_if<op::Add>(&operation)) {
      const bool first = makers[add->a.address] != nullptr;
      const auto* source = makers[(first ? add->a : add->b).address];
      if (source != nullptr && !source->addend && is_scratch(add->y.address)) {
        op::Convolve fused = *source;
        std::tie(fused.addend, fused.y) = std::tie(first ? add->b : add->a, add->y);
        operation = fused;
      }
    }
    const auto* convolve = std::get_if<op::Convolve>(&operation);
    if (convolve != nullptr && is_scratch(convolve->y.address) &&
        readers[scratch_number(convolve->y.address)] == 1) {
      makers[convolve->y.address] = convolve;
    }
  }
  remove_dead_operations(plan, scratch_count);
}

void fuse_rectifiers(Plan& plan, std::size_t scratch_count) {
  const std::vector<int> readers = count_readers(plan, scratch_count);
  std::vector<Op> kept;
  std::map<std::uint64_t, std::size_t> products;  // by result, those with a single reader
  const auto product_of = [&](Activation activation, Floats value) -> std::optional<Epilogue> {
    const auto found = products.find(value.address);
    if (activation != Activation::relu || found == products.end()) return {};
    return epilogue_of(kept[found->second]);
  };
  for (Op& operation : plan.ops) {
    if (const auto product = epilogue_of(operation)) {
      const std::uint64_t result = product->result.address;
      if (is_scratch(result) && readers[scratch_number(result)] == 1)
        products[result] = kept.size();
    } else if (const auto* forward = std::get_if<op::Activate>(&operation)) {
      if (const auto source = product_of(forward->activation, forward->x)) {
        source->rectify = true;
        source->result = forward->y;
        continue;
      }
    } else if (const auto* reverse = std::get_if<op::ActivateGradient>(&operation)) {
      // `at` comes from the forward pass, so it is ready before any product of the backward pass.
      if (const auto source = product_of(reverse->activation, reverse->dy)) {
        source->gate = reverse->at;
        source->result = reverse->dx;
        continue;
      }
    }
    kept.push_back(operation);
  }
  plan.ops = std::move(kept);
}

}  // namespace minnow
