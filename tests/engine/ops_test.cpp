// Every operation on every back end, against the references in ops/.
#include <set>

#include "cpu/cpu_device.h"
#include "ops/op_case.h"
#include "support/checks.h"

namespace minnow::test {

void PrintTo(const OpFamily& family, std::ostream* out) { *out << family.name; }

namespace {

std::vector<OpFamily> all_families() {
  std::vector<OpFamily> all;
  for (const auto& some : {elementwise_families(), matrix_families(), image_families(),
                           sequence_families(), loss_families(), update_families()}) {
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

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
    if (is_vast(length(after) / 16)) return;
    EXPECT_TRUE(c.run(*devices[2], operation) == after) << c.label() << "differs on 3 threads";
  });
  EXPECT_TRUE(HasFailure() || split > 0) << "No case is large enough for threads.";
}

INSTANTIATE_TEST_SUITE_P(, Operation,
                         testing::Combine(testing::ValuesIn(all_families()),
                                          testing::ValuesIn(device_factories())),
                         [](const auto& test) {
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
    const Op operation = op::Fill{y, count, value};
    return c.first_flaw(c.run(*make_cpu_device(1, ""), operation), operation);
  };
  EXPECT_EQ(flaw_of_filling(5, 1), "");
  EXPECT_THAT(flaw_of_filling(5, 1.00001F), HasSubstr("element 0"));
  EXPECT_THAT(flaw_of_filling(4, 1), HasSubstr("element 4"));
  EXPECT_THAT(flaw_of_filling(6, 1), HasSubstr("outside the outputs"));
}

}  // namespace
}  // namespace minnow::test
