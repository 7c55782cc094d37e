// Scans and sorts, which take one line of their operand at a time.
#include <functional>
#include <numeric>

#include "cpu/kernels.h"

namespace minnow::cpu {
namespace {

// Calls body(line) on any thread, for lines that each cost about as much as `work` additions.
template <class Body>
void share_lines(const Context& context, Index lines, Index work, const Body& body) {
  constexpr Index kTaskWork = 16384;
  const Index span = ceil_div(kTaskWork, work);
  parallel_for(context.threads, ceil_div(lines, span), [&](Index task) {
    for (Index line = task * span; line < std::min(lines, (task + 1) * span); ++line) body(line);
  });
}

// Neighbouring columns go down together, so that memory is read in whole cache lines.
template <class Combine>
void scan_with(const op::Scan& o, const Context& context, const Combine& combine) {
  constexpr Index kColumns = 64;
  const Index groups = ceil_div(o.inner, kColumns);
  share_lines(context, o.outer * groups, o.size * std::min(o.inner, kColumns), [&](Index line) {
    const Index column = line % groups * kColumns;
    const Index width = std::min(kColumns, o.inner - column);
    const Index start = line / groups * o.size * o.inner + column;
    const float* x = host(o.x) + start;
    float* y = host(o.y) + start;
    if (o.inner == 1) {
      double total = y[0] = x[0];
      for (Index i = 1; i < o.size; ++i) y[i] = static_cast<float>(total = combine(total, x[i]));
      return;
    }
    double totals[kColumns];
    for (Index j = 0; j < width; ++j) totals[j] = y[j] = x[j];
    for (Index row = o.inner; row < o.size * o.inner; row += o.inner) {
      for (Index j = 0; j < width; ++j) {
        totals[j] = combine(totals[j], x[row + j]);
        y[row + j] = static_cast<float>(totals[j]);
      }
    }
  });
}

// These words have the order of Argsort::precedes().
std::uint32_t sort_key(float value) {
  constexpr std::uint32_t kSign = 0x80000000U;
  if (std::isnan(value)) return UINT32_MAX;
  if (value == 0) return kSign;
  std::uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits ^ ((bits & kSign) != 0 ? UINT32_MAX : kSign);
}

// A stable pass for each byte of the keys, from the lowest. The fourth ends in `places` again.
void radix_sort(const float* x, Index count, float* places, float* spare) {
  std::array<std::array<int, 256>, 4> counts{};
  for (Index i = 0; i < count; ++i) {
    std::uint32_t key = sort_key(x[i]);
    for (auto& of_byte : counts) ++of_byte[std::exchange(key, key >> 8U) & 0xFFU];
  }
  for (unsigned byte = 0; byte < 4; ++byte, std::swap(places, spare)) {
    std::array<int, 256>& next = counts[byte];
    int start = 0;
    for (int& entry : next) entry = std::exchange(start, start + entry);
    for (Index i = 0; i < count; ++i) {
      const std::uint32_t key = sort_key(x[static_cast<int>(places[i])]);
      spare[next[key >> 8 * byte & 0xFFU]++] = places[i];
    }
  }
}

}  // namespace

void run(const op::Scan& o, const Context& context) {
  if (o.reduction == Reduction::sum) return scan_with(o, context, std::plus<double>());
  if (o.reduction == Reduction::product) return scan_with(o, context, std::multiplies<double>());
  scan_with(o, context, [](double a, double b) { return a < b || std::isnan(b) ? b : a; });
}

void run(const op::Argsort& o, const Context& context) {
  constexpr Index kAdditionsPerValue = 16;
  constexpr Index kMostCompared = 32;
  share_lines(context, o.rows, o.columns * kAdditionsPerValue, [&o](Index row) {
    const float* x = host(o.x) + row * o.columns;
    float* y = host(o.y) + row * o.columns;
    std::iota(y, y + o.columns, 0.0F);
    if (o.columns > kMostCompared) {
      return radix_sort(x, o.columns, y, host(o.scratch.at) + row * o.columns);
    }
    std::sort(y, y + o.columns, [x](float a, float b) {
      const auto i = static_cast<int>(a);
      const auto j = static_cast<int>(b);
      return op::Argsort::precedes(x[i], i, x[j], j);
    });
  });
}

}  // namespace minnow::cpu
