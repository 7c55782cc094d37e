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

}  // namespace

void run(const op::Scan& o, const Context& context) {
  if (o.reduction == Reduction::sum) return scan_with(o, context, std::plus<double>());
  if (o.reduction == Reduction::product) return scan_with(o, context, std::multiplies<double>());
  scan_with(o, context, [](double a, double b) { return a < b || std::isnan(b) ? b : a; });
}

void run(const op::Argsort& o, const Context& context) {
  constexpr Index kAdditionsPerValue = 16;
  share_lines(context, o.rows, o.columns * kAdditionsPerValue, [&o](Index row) {
    const float* x = host(o.x) + row * o.columns;
    float* y = host(o.y) + row * o.columns;
    std::iota(y, y + o.columns, 0.0F);
    std::sort(y, y + o.columns, [x](float a, float b) {
      const auto i = static_cast<int>(a);
      const auto j = static_cast<int>(b);
      return op::Argsort::precedes(x[i], i, x[j], j);
    });
  });
}

}  // namespace minnow::cpu
