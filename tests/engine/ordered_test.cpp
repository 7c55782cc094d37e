// Scans and sorts of tensors, and their gradients. ops/ordered_cases.cpp has the operations.
#include <cmath>

#include "cpu/cpu_device.h"
#include "support/checks.h"
#include "support/tensors.h"
#include "train/verify.h"

namespace minnow::test {
namespace {

using Ordered = DeviceTest;

TEST_P(Ordered, GoAlongAnyAxisOfAView) {
  const Arrays got =
      compute(*device_, {{{2, 3}, {3, 1, 2, 2, 5, 2}}}, [](const Tensors& in) -> Tensors {
        const Tensor x = in[0];
        return {scan(Reduction::sum, x, 0),
                scan(Reduction::product, x, -1),
                scan(Reduction::max, swap_last_axes(x), 0),
                scan(Reduction::sum, x.tape().full({4}, 1), 0),
                argsort(x, -1),
                argsort(reshape(x, {3, 1, 2}), 0),
                gradient({argsort(x, 1) * x}, x)};
      });
  EXPECT_THAT(got[0].values, ElementsAre(3, 1, 2, 5, 6, 4));
  EXPECT_THAT(got[1].values, ElementsAre(3, 3, 6, 2, 10, 20));
  EXPECT_THAT(got[2].values, ElementsAre(3, 2, 3, 5, 3, 5));
  EXPECT_THAT(got[3].values, ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(got[4].values, ElementsAre(1, 2, 0, 0, 2, 1));
  EXPECT_THAT(got[5].values, ElementsAre(1, 0, 0, 1, 2, 2));
  EXPECT_EQ(got[5].shape, (Shape{3, 1, 2}));
  EXPECT_EQ(got[6].values, got[4].values);
}

// A scan is a reduction of each prefix, whose rules the random programs hold to finite differences.
TEST_P(Ordered, HaveTheGradientsOfReducedPrefixesAtZerosAndTies) {
  for (const Reduction reduction : {Reduction::sum, Reduction::product, Reduction::max}) {
    for (const Index size : {1, 2, 3, 4, 5, 9}) {
      Draws draws(size);
      const Shape shape{5, size, 3};
      Array x{shape, draws.integers(count_of(shape), 5)};
      for (double& value : x.values) value = value / 2 - 0.5;
      const Array factors{shape, draws.reals(count_of(shape))};
      const Arrays got = compute(*device_, {x, factors}, [&](const Tensors& in) {
        Tensors prefixes, results;
        for (Index end = 1; end <= size; ++end) {
          prefixes.push_back(reduce(reduction, slice(in[0], 1, 0, end), {1}));
        }
        for (const Tensor& y : {scan(reduction, in[0], 1), concatenate(prefixes, 1)}) {
          results.push_back(gradient({square(y + in[1])}, in[0]));
          results.push_back(gradient({results.back(), in[1]}, in[0]));
        }
        return results;
      });
      for (const int order : {0, 1}) {
        EXPECT_THAT(got[order].values, Near(got[order + 2].values, 1e-4))
            << kReductionNames[static_cast<int>(reduction)] << " of " << size << ", " << order + 1;
      }
    }
  }
}

TEST_P(Ordered, KeepAProductsGradientWhereItsValueUnderflows) {
  const Arrays got = compute(*device_, {{{3}, {0x1p-100, 0x1p-100, 4}}}, [](const Tensors& in) {
    return Tensors{gradient({slice(scan(Reduction::product, in[0], 0), 0, 2, 1)}, in[0])};
  });
  EXPECT_THAT(got[0].values, ElementsAre(0x1p-98, 0x1p-98, 0));
}

TEST_P(Ordered, AreVerifiedWithTheOtherPrimitives) {
  DeviceErrors errors;
  compare_primitives(*make_cpu_device(1, "baseline"), *device_, errors);
  EXPECT_EQ(errors.count("scan") + errors.count("argsort"), 2U);
  for (const auto& [name, error] : errors) EXPECT_LT(error, 1e-5) << name;
}

MINNOW_ON_EVERY_DEVICE(Ordered);

TEST(OrderedTensors, RefuseWhatTheyCannotDo) {
  Tape tape(Mode::predict, 1, 1);
  const Tensor x = tape.field({(1 << 24) + 1});
  EXPECT_THAT(rejection_of([&] { argsort(x, 1); }), HasSubstr("2^24"));
  EXPECT_THAT(rejection_of([&] { argsort(tape.full({}, 1), -1); }), HasSubstr("no such axis"));
  EXPECT_THAT(rejection_of([&] { scan(Reduction::sum, x, 2); }), HasSubstr("no such axis"));
  EXPECT_THAT(rejection_of([&] { scan(Reduction::norm, x, 1); }), HasSubstr("a sum, a product"));
}

}  // namespace
}  // namespace minnow::test
