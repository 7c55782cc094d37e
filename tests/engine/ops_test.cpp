// Every operation on every back end, against the references in ops/.
#include <set>

#include "cpu/cpu_device.h"
#include "ops/op_case.h"
#include "support/checks.h"

namespace minnow::test {

namespace {

class Operation : public testing::TestWithParam<std::tuple<OpFamily, DeviceFactory>> {};

TEST_P(Operation, MeetsItsContractOnAnyNumberOfThreads) {
  constexpr std::size_t kTooSmallToSplit = 32768;
  const OpFamily& family = std::get<0>(GetParam());
  const DeviceFactory& factory = std::get<1>(GetParam());
  const std::unique_ptr<Device> devices[] = {factory.make(1), factory.make(2), factory.make(3)};
  int split = 0;
  family.generate([&](const OpCase& c, const Op& operation) {
    if (HasFailure()) return;
    ASSERT_EQ(operation.index(), family.alternative);
    const Bytes after = c.run(*devices[0], operation);
    ASSERT_EQ(c.first_flaw(after, operation), "") << c.label();
    if (after.size() <= kTooSmallToSplit) return;
    ++split;
    EXPECT_TRUE(c.run(*devices[1], operation) == after) << c.label() << "differs on 2 threads";
    // A GPU has no use for the host's threads: the second run has shown that its results repeat.
    if (is_vast(length(after) / 16) || devices[0]->can_be_lost()) return;
    EXPECT_TRUE(c.run(*devices[2], operation) == after) << c.label() << "differs on 3 threads";
  });
  // That operation has no size.
  if (family.name == "ReadStep") return;
  EXPECT_TRUE(HasFailure() || split > 0) << "No case is large enough for threads.";
}

std::vector<std::tuple<OpFamily, DeviceFactory>> all_pairs() {
  const std::set<std::string> with_matmuls{"MatMul",         "Convolve", "ConvolveTransposed",
                                           "KernelGradient", "Recur",    "RecurGradient"};
  std::vector<std::tuple<OpFamily, DeviceFactory>> pairs;
  for (const OpFamily& family : all_families()) {
    for (const DeviceFactory& factory : device_factories()) {
      if (factory.name == "cuda_own_matmul" && with_matmuls.count(family.name) == 0) continue;
      pairs.emplace_back(family, factory);
    }
  }
  return pairs;
}

INSTANTIATE_TEST_SUITE_P(, Operation, testing::ValuesIn(all_pairs()), [](const auto& test) {
  return std::get<0>(test.param).name + "_" + std::get<1>(test.param).name;
});

TEST(OperationHarness, HasCasesForEveryAlternativeOfOp) {
  std::set<std::size_t> covered;
  for (const OpFamily& family : all_families()) covered.insert(family.alternative);
  for (std::size_t i = 0; i < std::variant_size_v<Op>; ++i) {
    EXPECT_EQ(covered.count(i), 1U) << "Alternative " << i << " of Op has no family in ops/.";
  }
}

TEST(OperationHarness, NoticesWrongValuesAndStrayWrites) {
  const auto flaw_of_filling = [](Index count, float value) {
    OpCase c("five ones");
    const Floats y = c.output(5);
    c.expect(y, 5, [](Index) { return 1; });
    const Op operation = op::fill(y, count, value);
    return c.first_flaw(c.run(*make_cpu_device(1, ""), operation), operation);
  };
  EXPECT_EQ(flaw_of_filling(5, 1), "");
  EXPECT_THAT(flaw_of_filling(5, 1.00001F), HasSubstr("element 0"));
  EXPECT_THAT(flaw_of_filling(4, 1), HasSubstr("element 4"));
  EXPECT_THAT(flaw_of_filling(6, 1), HasSubstr("outside the outputs"));
}

}  // namespace
}  // namespace minnow::test
