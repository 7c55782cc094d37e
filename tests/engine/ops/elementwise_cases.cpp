// Copies, and operations that treat each element alike.
#include <cmath>

#include "ops/op_case.h"
#include "support/formulas.h"

namespace minnow::test {
namespace {

void fill(const Check& check) {
  for (const Index count : kCounts) {
    OpCase c(count);
    const Floats y = c.output(count);
    c.expect_exactly(y, count, [](Index) { return -2.5; });
    check(c, op::Fill{y, count, -2.5F});
  }
}

void add(const Check& check) {
  for (const Index count : kCounts) {
    for (const bool in_place : kBoth) {
      OpCase c(count, "in place", in_place);
      const auto a = c.random(count);
      const auto b = c.random(count);
      const Floats y = in_place ? Floats(a) : c.output(count);
      c.expect_exactly(y, count, [&](Index i) { return static_cast<float>(a[i] + b[i]); });
      check(c, op::Add{a, b, y, count});
    }
  }
}

void copy_block(const Check& check) {
  for (const Extent e : kExtents) {
    for (const Index x_stride : {e.columns, e.columns + 3}) {
      for (const Index y_stride : {e.columns, e.columns + 2}) {
        OpCase c(e, "strides", x_stride, y_stride);
        const auto x = c.random(e.rows * x_stride);
        const auto y = c.random(e.rows * y_stride);
        c.expect_exactly(y, e.rows * y_stride, [&](Index i) {
          return i % y_stride < e.columns ? x[i / y_stride * x_stride + i % y_stride] : y[i];
        });
        check(c, op::CopyBlock{x, y, e.rows, e.columns, x_stride, y_stride});
      }
    }
  }
}

void gather(const Check& check) {
  constexpr Index kSourceRows = 11;
  for (const Extent e : kExtents) {
    OpCase c(e);
    const auto x = c.random(kSourceRows * e.columns);
    const auto indices = c.given<std::int32_t>(c.draws().integers(e.rows, kSourceRows));
    const Floats y = c.output(e.count());
    c.expect_exactly(y, e.count(), [&](Index i) {
      return x[static_cast<Index>(indices[i / e.columns]) * e.columns + i % e.columns];
    });
    check(c, op::Gather{x, indices, y, e.rows, e.columns});
  }
}

// With some exact zeros, where the kinks are.
Reals around_zero(OpCase& c, Index count) {
  return tabulate(count, [&c](Index i) { return i % 7 == 2 ? 0 : c.draws().real(-5, 5); });
}

void activate(const Check& check) {
  for (const Activation activation : every<Activation>()) {
    for (const Index count : kCounts) {
      OpCase c(name_of(activation), count);
      const auto x = c.given(around_zero(c, count));
      const Floats y = c.output(count);
      c.expect(y, count, [&](Index i) { return exact_activation(activation, x[i]).value; });
      check(c, op::Activate{activation, x, y, count});
    }
  }
}

void activate_gradient(const Check& check) {
  for (const Activation activation : every<Activation>()) {
    for (const Index count : kCounts) {
      OpCase c(name_of(activation), count);
      const Reals x = around_zero(c, count);
      const auto output = [&](Index i) { return exact_activation(activation, x[i]).value; };
      const auto at = c.given(slope_needs_input(activation) ? x : tabulate(count, output));
      const auto dy = c.random(count);
      const Floats dx = c.output(count);
      c.expect(dx, count,
               [&](Index i) { return exact_activation(activation, x[i]).slope * dy[i]; });
      check(c, op::ActivateGradient{activation, at, dy, dx, count});
    }
  }
  // Fusing it into a product's gate must change nothing.
  OpCase c("relu stops an infinite gradient");
  const Floats dx = c.output(2);
  c.expect_exactly(dx, 2, [](Index i) { return i == 0 ? 0 : INFINITY; });
  const Op operation =
      op::ActivateGradient{Activation::relu, c.given({0, 1}), c.given({INFINITY, INFINITY}), dx, 2};
  check(c, operation);
}

void dropout(const Check& check) {
  constexpr Key kKey = 0x0123456789ABCDEF;
  for (const Index count : kCounts) {
    for (const float rate : {0.0F, 0.3F, 0.9F}) {
      OpCase c(count, "rate", rate);
      c.step.number = (std::uint64_t{1} << 33U) + count;
      // The places of this part of a batch cross 2^32.
      const Index row_length = rate > 0.5F ? 3 : 0;
      c.step.first_row = (Index{1} << 32) / 3;
      const auto x = c.random(count);
      const Floats y = c.output(count);
      const Key key = random_bits(kKey, c.step.number);
      const auto kept = [&](Index i) {
        const Index place = c.step.first_row * row_length + i;
        return static_cast<std::uint32_t>(random_bits(key, place)) >= std::floor(rate * 0x1p32);
      };
      c.expect(
          y, count, [&](Index i) { return kept(i) ? x[i] / (1.0 - rate) : 0; }, 0);
      check(c, op::Dropout{x, y, count, rate, kKey, row_length});
    }
  }
}

void penalty(const Check& check) {
  for (const Index count : kCounts) {
    OpCase c(count);
    const auto x = c.random(count);
    const Floats value = c.output(1);
    c.expect(value, 1, [&](Index) {
      return sum_of(count, [&](Index i) { return 0.25 * std::abs(x[i]) + 0.75 * x[i] * x[i]; });
    });
    check(c, op::Penalty{x, value, count, 0.25F, 0.75F});
  }
}

void penalty_gradient(const Check& check) {
  for (const Index count : kCounts) {
    OpCase c(count);
    const auto x = c.given(around_zero(c, count));
    const Floats dx = c.output(count);
    c.expect(dx, count, [&](Index i) { return 0.25 * ((x[i] > 0) - (x[i] < 0)) + 1.5 * x[i]; });
    check(c, op::PenaltyGradient{x, dx, count, 0.25F, 0.75F});
  }
}

void ramp(const Check& check) {
  for (const Index count : {1, 17, 33001}) {
    for (const bool gradient : kBoth) {
      OpCase c(count, gradient);
      const auto x = c.random(count);
      const auto dy = c.random(count);
      const Floats y = c.output(count);
      c.expect(y, count, [&](Index i) {
        if (gradient) return dy[i] * (x[i] <= 0.25 ? 0.5 : x[i] < 0.75);
        return x[i] <= 0.25 ? 0.5 * (x[i] - 0.25) : std::min(x[i], 0.75);
      });
      check(c, op::Ramp{x, y, count, 0.5F, 0.25F, 0.75F, dy.only_if(gradient)});
    }
  }
}

}  // namespace

std::vector<OpFamily> elementwise_families() {
  return {MINNOW_FAMILY(Ramp, ramp),
          MINNOW_FAMILY(Fill, fill),
          MINNOW_FAMILY(Add, add),
          MINNOW_FAMILY(CopyBlock, copy_block),
          MINNOW_FAMILY(Gather, gather),
          MINNOW_FAMILY(Activate, activate),
          MINNOW_FAMILY(ActivateGradient, activate_gradient),
          MINNOW_FAMILY(Dropout, dropout),
          MINNOW_FAMILY(Penalty, penalty),
          MINNOW_FAMILY(PenaltyGradient, penalty_gradient)};
}

}  // namespace minnow::test
