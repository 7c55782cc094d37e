// Scans and sorts.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/op_case.h"

namespace minnow::test {
namespace {

void check_scan(const Check& check, Reduction reduction, Index outer, Index size, Index inner,
                bool has_nan = false) {
  OpCase c(kReductionNames[static_cast<int>(reduction)], outer, size, inner, "NaN", has_nan);
  Reals terms = tabulate(outer * size * inner, [&](Index i) -> double {
    // Powers of two multiply exactly. A float would lose some of each term of such a sum.
    if (reduction == Reduction::product) {
      return c.draws().below(size) < 8 ? std::ldexp(1, c.draws().below(3) - 1) : -1;
    }
    if (reduction == Reduction::sum) return c.draws().real(0.1, 0.1001);
    // Negative, with new records all along.
    return i / inner % size - size - c.draws().below(size);
  });
  if (has_nan) terms[c.draws().below(length(terms))] = NAN;
  const auto x = c.given(terms);
  Reals totals = x.values;
  for (Index i = 0; i < length(totals); ++i) {
    if (i / inner % size == 0) continue;
    const double before = totals[i - inner];
    totals[i] = reduction == Reduction::sum       ? before + x[i]
                : reduction == Reduction::product ? before * x[i]
                : std::isunordered(before, x[i])  ? NAN
                                                  : std::max(before, x[i]);
  }
  const Floats y = c.output(length(totals));
  const auto wanted = [&](Index i) { return totals[i]; };
  if (reduction == Reduction::sum) {
    c.expect(y, length(totals), wanted, 0);
  } else {
    c.expect_exactly(y, length(totals), wanted);
  }
  check(c, op::Scan{reduction, x, y, outer, size, inner});
}

void scans(const Check& check) {
  for (const Reduction reduction : {Reduction::sum, Reduction::product, Reduction::max}) {
    for (const Extent e : kExtents) {
      if (is_vast(e.count())) continue;
      check_scan(check, reduction, 1, e.rows, e.columns);
      check_scan(check, reduction, e.rows, e.columns, 1);
      if (e.count() < 1000) check_scan(check, reduction, 3, e.rows, e.columns, true);
    }
    check_scan(check, reduction, 1, 100000, 1);
    check_scan(check, reduction, 3, 7, 1400);
  }
  // A GPU takes each of these in two launches.
  check_scan(check, Reduction::sum, 1, 65601, 2);
  check_scan(check, Reduction::sum, 1, 258, 4096);
}

void check_argsort(const Check& check, Extent e, bool has_ties) {
  OpCase c(e, "ties", has_ties);
  const double levels[] = {NAN, -NAN, INFINITY, -INFINITY, 0.0, -0.0, 1, -2};
  const auto x = c.given(tabulate(
      e.count(), [&](Index) { return has_ties ? levels[c.draws().below(8)] : c.draws().real(); }));
  Reals order(e.count());
  for (Index start = 0; start < e.count(); start += e.columns) {
    const auto value = [&](double column) { return x[start + static_cast<Index>(column)]; };
    const auto row = order.begin() + start;
    std::iota(row, row + e.columns, 0);
    const auto nans = std::stable_partition(row, row + e.columns,
                                            [&](double i) { return !std::isnan(value(i)); });
    std::stable_sort(row, nans, [&](double i, double j) { return value(i) < value(j); });
  }
  const Floats y = c.output(e.count());
  c.expect_exactly(y, e.count(), [&](Index i) { return order[i]; });
  check(c, op::Argsort{x, y, e.rows, e.columns, c.scratch(e.count())});
}

// Either side of the lengths at which a GPU needs another pass.
void argsorts(const Check& check) {
  const Extent extents[] = {{1, 1},  {5, 1},  {1, 2},   {7, 5},   {3, 31},   {2, 32},  {3, 33},
                            {2, 64}, {3, 65}, {2, 128}, {3, 129}, {2, 1100}, {3000, 7}};
  for (const Extent e : extents) {
    for (const bool has_ties : kBoth) check_argsort(check, e, has_ties);
  }
  check_argsort(check, {1, 100000}, false);
}

}  // namespace

std::vector<OpFamily> ordered_families() {
  return {MINNOW_FAMILY(Scan, scans), MINNOW_FAMILY(Argsort, argsorts)};
}

}  // namespace minnow::test
