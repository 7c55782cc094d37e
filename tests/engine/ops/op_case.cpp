#include "ops/op_case.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace minnow::test {
namespace {

constexpr std::size_t kGuardBytes = 512;
constexpr unsigned char kNotANumber = 0xFF;  // in every byte of a float or a double
constexpr double kFloatTolerance = 2e-6;
constexpr double kDoubleTolerance = 1e-12;

template <class T>
double read_as(const unsigned char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return static_cast<double>(value);
}

bool agrees(double got, double wanted, double tolerance, double scale) {
  if (std::isnan(wanted)) return std::isnan(got);
  if (std::isinf(wanted)) return got == wanted;
  return std::abs(got - wanted) <= tolerance * (scale + std::abs(wanted));
}

}  // namespace

Key OpCase::seed_of(const std::string& label) {
  Key key = 0;
  for (const char letter : label) key = random_bits(key, letter);
  return key;
}

std::uint64_t OpCase::claim(Index count, std::size_t element_bytes) {
  const std::uint64_t address =
      round_up(length(memory_), 8) + kGuardBytes + draws_.below(4) * element_bytes;
  memory_.resize(address + count * element_bytes + kGuardBytes, kNotANumber);
  return address;
}

Given<float> OpCase::random(Index count, double low, double high) {
  return given(draws_.reals(count, low, high));
}

FaultPtr OpCase::fault(Fault state) {
  return {given<std::uint64_t>({double(state.cause), double(state.step)}).address};
}

void OpCase::expect(Floats at, Index count, const Formula& formula, double scale) {
  expectations_.push_back(
      {at.address, 4, read_as<float>, tabulate(count, formula), kFloatTolerance, scale});
}

void OpCase::expect_exactly(Floats at, Index count, const Formula& formula) {
  expectations_.push_back({at.address, 4, read_as<float>, tabulate(count, formula), 0, 0});
}

void OpCase::expect(Doubles at, const Reals& values) {
  expectations_.push_back({at.address, 8, read_as<double>, values, kDoubleTolerance, 1});
}

void OpCase::expect(FaultPtr at, Fault state) {
  expectations_.push_back(
      {at.address, 8, read_as<std::uint64_t>, {double(state.cause), double(state.step)}, 0, 0});
}

Bytes OpCase::run(Device& device, Op operation) const {
  const Scratch room = scratch_of(operation);
  const Buffer block = device.pool().allocate(memory_.size(), "a test", "operands");
  const auto start = block.as<unsigned char>();
  for_each_address(operation, [start](std::uint64_t& at, Access) { at += start.address; });
  device.upload(start, memory_.data(), length(memory_));
  device.run(&operation, 1, step);
  Bytes after(memory_.size());
  device.download(after.data(), start, length(after));
  std::fill_n(&after[room.at.address], bytes_of<float>(room.count), kNotANumber);
  return after;
}

std::string OpCase::first_flaw(Bytes after, Op operation) const {
  std::set<std::uint64_t> written;
  for_each_address(operation, [&written](std::uint64_t at, Access access) {
    if (access == Access::write) written.insert(at);
  });
  std::ostringstream flaw;
  flaw.precision(9);
  for (std::size_t number = 0; number < expectations_.size(); ++number) {
    const Expectation& wanted = expectations_[number];
    if (written.count(wanted.address) == 0) return "writes() leaves out an output";
    for (std::size_t i = 0; i < wanted.values.size(); ++i) {
      const double got = wanted.read(&after[wanted.address + i * wanted.element_bytes]);
      if (agrees(got, wanted.values[i], wanted.tolerance, wanted.scale)) continue;
      flaw << "output " << number << ", element " << i << " is " << got << ", not "
           << wanted.values[i];
      return flaw.str();
    }
    std::memcpy(&after[wanted.address], &memory_[wanted.address],
                wanted.values.size() * wanted.element_bytes);
  }
  if (after == memory_) return "";
  flaw << "byte "
       << std::mismatch(after.begin(), after.end(), memory_.begin()).first - after.begin()
       << ", outside the outputs, has changed";
  return flaw.str();
}

std::vector<OpFamily> all_families() {
  std::vector<OpFamily> all;
  for (const auto& some :
       {primitive_families(), ordered_families(), matmul_families(), image_families(),
        recurrent_families(), training_families(), update_families()}) {
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

}  // namespace minnow::test
