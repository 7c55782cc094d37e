// Large element-wise operations. A thread decodes each instruction once for a bundle of elements,
// which lie a fixed distance apart in every view, and its neighbours take the floats next to those.
#include "cuda/kernels/batched.cuh"

namespace minnow::cuda::grid {

using Bundle = float[kBundle];

template <class Body>
MINNOW_INLINE void for_bundle(const Body& body) {
  MINNOW_UNROLL
  for (int i = 0; i < kBundle; ++i) body(i);
}

// A thread's own bundles in shared memory, where a loop can index them. Each is a few quads, and
// those of neighbouring threads adjoin.
MINNOW_INLINE unsigned quad_of(int slot, int quad) {
  return (slot * (kBundle / 4) + quad) * kBundleThreads + threadIdx.x;
}

MINNOW_INLINE void park(int slot, const Bundle& x) {
  MINNOW_UNROLL
  for (int i = 0; i < kBundle; i += 4) {
    store_shared(quad_of(slot, i / 4), Quad{{x[i], x[i + 1], x[i + 2], x[i + 3]}});
  }
}

MINNOW_INLINE void unpark(int slot, Bundle& x) {
  MINNOW_UNROLL
  for (int i = 0; i < kBundle; i += 4) {
    const auto quad = load_shared<Quad>(quad_of(slot, i / 4));
    MINNOW_UNROLL
    for (int j = 0; j < 4; ++j) x[i + j] = quad.values[j];
  }
}

// One thread's elements. At the end of the axis they are fewer than a whole bundle.
class BundleWalk {
 public:
  MINNOW_INLINE BundleWalk(const Bundles& bundles, Index i)
      : at_(bundles.operation, i),
        axis_(bundles.axis),
        share_(bundles.operation.extents[bundles.axis]) {
    const Index left = bundles.extent - at_.along(axis_);
    count_ = left > (kBundle - 1) * share_ ? kBundle : static_cast<int>((left - 1) / share_) + 1;
  }

  [[nodiscard]] MINNOW_INLINE Index first_in(const op::StridedView& view) const {
    return at_.offset_in(view);
  }
  [[nodiscard]] MINNOW_INLINE Index gap_in(const op::StridedView& view) const {
    return view.strides[axis_] * share_;
  }

  // Calls body(i, address) for each of them.
  template <class Body>
  MINNOW_INLINE void each(const op::StridedView& view, const Body& body) const {
    std::uint64_t address = view.data.address + first_in(view) * sizeof(float);
    const std::uint64_t gap = gap_in(view) * sizeof(float);
    if (count_ == kBundle) {
      for_bundle([&](int i) { body(i, Floats{address + i * gap}); });
      return;
    }
    for_bundle([&](int i) {
      if (i < count_) body(i, Floats{address});
      address += gap;
    });
  }

 private:
  Coordinates at_;
  int axis_, count_;
  Index share_;
};

// Reads an operand into `x`, which holds the last result.
MINNOW_INLINE void fetch(const op::Elementwise& o, const BundleWalk& walk, int source,
                         float constant, Bundle& x) {
  if (source < op::kFirstRegister) {
    walk.each(o.inputs[source], [&](int i, Floats at) { x[i] = load(at, 0); });
  } else if (source == op::kConstant) {
    for_bundle([&](int i) { x[i] = constant; });
  } else if (source != op::kPrevious) {
    unpark(kSpareBundles + source - op::kFirstRegister, x);
  }
}

// These are written out for each element. That would make the others too long for a GPU's cache of
// instructions, and gain little.
MINNOW_INLINE constexpr bool is_brief(Function function) {
  switch (function) {
    case Function::identity:
    case Function::relu:
    case Function::negative:
    case Function::absolute:
    case Function::square:
    case Function::heaviside:
    case Function::add:
    case Function::subtract:
    case Function::multiply:
    case Function::multiply_no_nan:
    case Function::maximum:
    case Function::minimum:
    case Function::less:
    case Function::less_equal:
    case Function::equal:
    case Function::not_equal: return true;
    default: return false;
  }
}

// Replaces each float of the first spare bundle with formula(i, it, that of the second).
template <class Formula>
MINNOW_INLINE void map_parked(const Formula& formula) {
  MINNOW_ROLLED
  for (int quad = 0; quad < kBundle / 4; ++quad) {
    const unsigned start = 4 * quad_of(0, quad);
    MINNOW_ROLLED
    for (unsigned at = start; at < start + 4; ++at) {
      const auto b = load_shared<float>(at + kBundle * kBundleThreads);
      store_shared(at, formula(4 * quad + (at - start), load_shared<float>(at), b));
    }
  }
}

// y = function(y, others), or false if it is not brief.
MINNOW_INLINE bool apply_brief(Function function, Bundle& y, const Bundle& others) {
  using T = float;
  switch (function) {
#define MINNOW_UNARY(name, value, ...)              \
  case Function::name:                              \
    if constexpr (is_brief(Function::name)) {       \
      for_bundle([&](int i) {                       \
        [[maybe_unused]] const float x = y[i];      \
        [[maybe_unused]] const float a = y[i];      \
        [[maybe_unused]] const float b = others[i]; \
        y[i] = (value);                             \
      });                                           \
      return true;                                  \
    }                                               \
    break;
#define MINNOW_BINARY MINNOW_UNARY
#include "core/functions.inc"
    default: break;
  }
  return false;
}

MINNOW_INLINE void apply_parked(Function function) {
  using T = float;
  switch (function) {
#define MINNOW_UNARY(name, value, ...)                              \
  case Function::name:                                              \
    if constexpr (!is_brief(Function::name)) {                      \
      map_parked([](int /*i*/, float a, [[maybe_unused]] float b) { \
        [[maybe_unused]] const float x = a;                         \
        return (value);                                             \
      });                                                           \
    }                                                               \
    break;
#define MINNOW_BINARY MINNOW_UNARY
#include "core/functions.inc"
    default: break;
  }
}

// Its items are bundles, and there is a thread for each.
MINNOW_BATCHED_KERNEL(bundles, args) {
  const Bundles& bundles = args.operation.operation;
  const op::Elementwise& o = bundles.operation;
  const Index item = Index{blockIdx.x} * kBundleThreads + threadIdx.x;
  if (item >= args.slice.items) return;
  if (given(o.fault) && load(o.fault, 0).cause != Fault::none) return;
  const BundleWalk walk(bundles, args.slice.first_item + item);
  Bundle y = {};
  for (int number = 0; number < o.instruction_count; ++number) {
    const op::Instruction& instruction = o.code[number];
    const Function function = instruction.function;
    Bundle others;
    // The last operand comes first, since any of them may be the last result.
    for (int place = function == Function::where ? 2 : 1; place > 0; --place) {
      if (place == 1 && function == Function::where) park(1, others);
      for_bundle([&](int i) { others[i] = y[i]; });
      fetch(o, walk, instruction.operands[place], instruction.constant, others);
    }
    fetch(o, walk, instruction.operands[0], instruction.constant, y);
    if (function == Function::where) {
      for_bundle([&](int i) {
        y[i] = where(y[i], others[i], load_shared<Quad>(quad_of(1, i / 4)).values[i % 4]);
      });
    } else if (!apply_brief(function, y, others)) {
      park(0, y);
      park(1, others);
      if (function == Function::random_uniform) {
        const Key key = step_key(o, step);
        const Index first = step.first_row * o.row_length + walk.first_in(bundles.places);
        const Index gap = walk.gap_in(bundles.places);
        map_parked([&](int i, float, float) { return random_uniform(key, first + i * gap); });
      } else {
        apply_parked(function);
      }
      unpark(0, y);
    }
    if (instruction.target != op::kPrevious) {
      park(kSpareBundles + instruction.target - op::kFirstRegister, y);
    }
    if (instruction.output == op::kNoOutput) continue;
    walk.each(o.outputs[instruction.output], [&](int i, Floats at) { store(at, 0, y[i]); });
  }
}

}  // namespace minnow::cuda::grid
