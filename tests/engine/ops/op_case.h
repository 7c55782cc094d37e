// One operation with its operands and what it must leave behind, ready for any device.
#pragma once

#include <cstring>
#include <functional>
#include <sstream>
#include <string>
#include <vector>

#include "device/device.h"
#include "support/draws.h"

namespace minnow::test {

// Its address is an offset into the case's memory.
template <class T>
struct Given : DevicePtr<T> {
  Reals values;  // before the operation

  double operator[](Index i) const { return values[i]; }
  [[nodiscard]] DevicePtr<T> only_if(bool given) const { return {given ? this->address : 0}; }
};

using Bytes = std::vector<unsigned char>;

// Operands lie in one block, between guard zones and aligned only as their type demands. Guards
// and outputs start as NaNs, so a result that depends on either is wrong. Each byte without an
// expectation must stay as it was.
class OpCase {
 public:
  using Formula = std::function<double(Index)>;

  // The settings seed the case and describe it when it fails.
  template <class... Settings>
  explicit OpCase(const Settings&... settings)
      : label_(describe(settings...)), draws_(seed_of(label_)) {}

  Draws& draws() { return draws_; }

  template <class T = float>
  Given<T> given(Reals values) {
    const std::vector<T> stored(values.begin(), values.end());
    const std::uint64_t address = claim(length(values), sizeof(T));
    std::memcpy(&memory_[address], stored.data(), stored.size() * sizeof(T));
    return {{address}, Reals(stored.begin(), stored.end())};
  }
  Given<float> random(Index count, double low = -1, double high = 1);
  Floats output(Index count) { return {claim(count, sizeof(float))}; }
  Scratch scratch(Index count) { return {output(count), count}; }
  FaultPtr fault(Fault state = {});

  // Allows a few roundings of terms as large as `scale`, or as the result.
  void expect(Floats at, Index count, const Formula& formula, double scale = 1);
  void expect_exactly(Floats at, Index count, const Formula& formula);
  void expect(Doubles at, const Reals& values);
  void expect(FaultPtr at, Fault state);

  // Returns the memory as the operation leaves it, apart from its scratch.
  [[nodiscard]] Bytes run(Device& device, Op operation) const;
  // Empty if `after` is right.
  [[nodiscard]] std::string first_flaw(Bytes after, Op operation) const;

  [[nodiscard]] std::size_t bytes() const { return memory_.size(); }
  [[nodiscard]] const std::string& label() const { return label_; }

  Step step{7, 0, 0, 0};

 private:
  struct Expectation {
    std::uint64_t address;
    std::size_t element_bytes;
    double (*read)(const unsigned char*);
    Reals values;
    double tolerance, scale;
  };

  template <class... Settings>
  static std::string describe(const Settings&... settings) {
    std::ostringstream text;
    ((text << settings << ' '), ...);
    return text.str();
  }
  static Key seed_of(const std::string& label);
  std::uint64_t claim(Index count, std::size_t element_bytes);

  std::string label_;
  Draws draws_;
  Bytes memory_;
  std::vector<Expectation> expectations_;
};

using Check = std::function<void(const OpCase&, const Op&)>;

// The cases of one alternative of Op.
struct OpFamily {
  std::string name;
  std::size_t alternative;
  void (*generate)(const Check& check);
};

inline void PrintTo(const OpFamily& family, std::ostream* out) { *out << family.name; }

#define MINNOW_FAMILY(Name, generate) \
  OpFamily { #Name, Op(op::Name{}).index(), generate }

std::vector<OpFamily> primitive_families();
std::vector<OpFamily> ordered_families();
std::vector<OpFamily> matmul_families();
std::vector<OpFamily> image_families();
std::vector<OpFamily> recurrent_families();
std::vector<OpFamily> training_families();
std::vector<OpFamily> update_families();
std::vector<OpFamily> all_families();

// Either side of each vector width and block length, and then enough for several threads. The last
// have more rows or columns than a grid's second dimension, or more elements than a whole launch.
inline constexpr Index kCounts[] = {1,  3,  4,  5,  7,   8,   9,     15,     16,
                                    17, 31, 32, 33, 255, 257, 33001, 1048601};

struct Extent {
  Index rows, columns;
  [[nodiscard]] Index count() const { return rows * columns; }
};
inline constexpr Extent kExtents[] = {
    {1, 1},   {1, 17},  {17, 1},    {2, 3},     {3, 4},     {5, 5},     {4, 7},  {7, 8},
    {9, 9},   {15, 15}, {16, 16},   {17, 17},   {6, 31},    {3, 32},    {2, 33}, {257, 3},
    {3, 257}, {515, 2}, {261, 131}, {16401, 1}, {2, 65601}, {65601, 17}};

// Such a case is slow, so a family with many settings gives it only the richest.
constexpr bool is_vast(Index count) { return count > 100000; }

inline std::ostream& operator<<(std::ostream& out, Extent extent) {
  return out << extent.rows << 'x' << extent.columns;
}

inline constexpr bool kBoth[] = {false, true};

template <class Term>
double sum_of(Index count, const Term& term) {
  double sum = 0;
  for (Index i = 0; i < count; ++i) sum += term(i);
  return sum;
}

template <class Term>
Reals tabulate(Index count, const Term& term) {
  Reals values(count);
  for (Index i = 0; i < count; ++i) values[i] = term(i);
  return values;
}

}  // namespace minnow::test
