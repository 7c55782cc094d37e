// The meaning of each instruction that stays within a warp's registers, as a function of one lane.
#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "ptx/warp.h"
#include "rules.h"

namespace sim::ptx {
namespace {

using u32 = std::uint32_t;
using u64 = std::uint64_t;

template <class T>
using Bits = std::conditional_t<sizeof(T) == 8, u64, u32>;

template <class To, class From>
To recast(From value) {
  if constexpr (std::is_floating_point_v<To> || std::is_floating_point_v<From>) {
    return std::bit_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class T>
void write(const Warp& warp, Slot slot, const T (&values)[kLanes]) {
  T* lanes = warp.at<T>(slot);
  const T active = warp.active;
  if (active == kAllLanes) return static_cast<void>(std::copy_n(values, kLanes, lanes));
  for (T lane = 0; lane < kLanes; ++lane) {
    const T kept = -((active >> lane) & 1U);
    lanes[lane] = (values[lane] & kept) | (lanes[lane] & ~kept);
  }
}

// Inactive lanes are computed too, so that the loop takes vectors, and no function may trap.
template <class Function, class Result, class... Arguments, std::size_t... kNumbers>
Form form_of(Result (Function::* /*call*/)(Arguments...) const, std::index_sequence<kNumbers...>) {
  const Handler run = [](Warp& warp, const Instruction& instruction) {
    Bits<Result> values[kLanes];
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      values[lane] = recast<Bits<Result>>(Function{}(recast<Arguments>(
          warp.at<Bits<Arguments>>(instruction.operands[1 + kNumbers])[lane])...));
    }
    write(warp, instruction.operands[0], values);
  };
  return {run, {sizeof(Result) == 8, (sizeof(Arguments) == 8)...}};
}

template <class Function, class Result, class... Arguments>
Form form_of(Result (Function::*call)(Arguments...) const) {
  return form_of(call, std::index_sequence_for<Arguments...>{});
}

// A double holds the quotient of narrow integers exactly enough, and the host divides those by the
// vector.
template <class T>
T quotient(T a, T b) {
  if constexpr (sizeof(T) < 8) {
    return static_cast<T>(static_cast<std::int64_t>(static_cast<double>(a) / (b == 0 ? 1 : b)));
  } else {
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) return static_cast<T>(0 - u64(a));
    return a / (b == 0 ? 1 : b);
  }
}

template <class Integer, class Real>
Integer saturated(Real x) {
  using Limits = std::numeric_limits<Integer>;
  if (x >= static_cast<Real>(Limits::max())) return Limits::max();
  if (x <= static_cast<Real>(Limits::min())) return Limits::min();
  if (std::isnan(x)) return static_cast<Integer>(sizeof(Integer) == 8 ? u64{1} << 63U : 0);
  return static_cast<Integer>(x);
}

// A GPU would give some number, and go on.
template <class T>
void check_divisor(Warp& warp, const Instruction& instruction) {
  const Bits<T>* divisors = warp.at<Bits<T>>(instruction.operands[2]);
  Mask zeros = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane) zeros |= Mask{T(divisors[lane]) == 0} << lane;
  require((zeros & warp.active) == 0, "an integer divided by zero");
}

// shfl.sync.bfly.b32 d|p, value, lane mask, clamp, member mask
void shuffle(Warp& warp, const Instruction& instruction) {
  const auto operand = [&](std::size_t i) { return warp.at<u32>(instruction.operands[i]); };
  require(warp.lanes == kAllLanes, "a shuffle with a lane that is not in the warp");
  require(warp.active == kAllLanes, "a shuffle that not every thread reaches");
  u32 values[kLanes];
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    require(operand(3)[lane] < kLanes, "a shuffle with a lane that is not in the warp");
    require(operand(4)[lane] == kLanes - 1 && operand(5)[lane] == kAllLanes,
            "a shuffle in part of a warp, which is not simulated");
    values[lane] = operand(2)[lane ^ operand(3)[lane]];
  }
  write(warp, instruction.operands[0], values);
  std::fill_n(operand(1), kLanes, 1);
}

// vote.sync.ballot.b32 d, predicate, member mask
void vote(Warp& warp, const Instruction& instruction) {
  const auto operand = [&](std::size_t i) { return warp.at<u32>(instruction.operands[i]); };
  require(warp.lanes == kAllLanes, "a vote with a lane that is not in the warp");
  require(warp.active == kAllLanes, "a vote that not every thread reaches");
  Mask votes = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    require(operand(2)[lane] == kAllLanes, "a vote in part of a warp, which is not simulated");
    votes |= (operand(1)[lane] & 1U) << lane;
  }
  std::fill_n(operand(0), kLanes, votes);
}

// mov.b64 {low, high}, whole
void unpack(Warp& warp, const Instruction& instruction) {
  for (unsigned half = 0; half < 2; ++half) {
    const u64* whole = warp.at<u64>(instruction.operands[2]);
    u32 values[kLanes];
    for (unsigned i = 0; i < kLanes; ++i) values[i] = static_cast<u32>(whole[i] >> (32 * half));
    write(warp, instruction.operands[half], values);
  }
}

class Table {
 public:
  Table() {
    add_bits<std::uint16_t>("16");
    add_bits<u32>("32");
    add_bits<u64>("64");
    add_integer<std::int16_t>("s16");
    add_integer<std::uint16_t>("u16");
    add_integer<std::int32_t>("s32");
    add_integer<u32>("u32");
    add_integer<std::int64_t>("s64");
    add_integer<u64>("u64");
    // Only the forms that flush subnormals, since that is how the host is set.
    add_real<float>(".ftz", "f32");
    add_real<double>("", "f64");
    add_others();
  }

  std::unordered_map<std::string, Form> forms;

 private:
  template <class Function>
  void add(const std::string& opcode, Function /*lane*/) {
    forms[opcode] = form_of(&Function::operator());
  }

  // What does not depend on a sign has one definition for every type of its width.
  template <class T>
  void add_bits(const std::string& width) {
    constexpr u32 kWidth = 8 * sizeof(T);
    for (const std::string kind : {".b", ".u", ".s", ".f"}) {
      add("mov" + kind + width, [](T a) { return a; });
      add("selp" + kind + width, [](T a, T b, u32 p) { return p != 0 ? a : b; });
    }
    for (const std::string kind : {".b", ".u", ".s"}) {
      add("setp.eq" + kind + width, [](T a, T b) { return a == b; });
      add("setp.ne" + kind + width, [](T a, T b) { return a != b; });
    }
    for (const std::string kind : {".u", ".s"}) {
      add("add" + kind + width, [](T a, T b) -> T { return a + b; });
      add("sub" + kind + width, [](T a, T b) -> T { return a - b; });
      add("mul.lo" + kind + width, [](T a, T b) -> T { return Bits<T>{a} * b; });
      add("mad.lo" + kind + width, [](T a, T b, T c) -> T { return Bits<T>{a} * b + c; });
    }
    add("neg.s" + width, [](T a) -> T { return -a; });
    add("not.b" + width, [](T a) -> T { return ~a; });
    add("and.b" + width, [](T a, T b) -> T { return a & b; });
    add("or.b" + width, [](T a, T b) -> T { return a | b; });
    add("xor.b" + width, [](T a, T b) -> T { return a ^ b; });
    add("bfi.b" + width, [](T field, T base, u32 start, u32 count) -> T {
      const u32 bits = std::min(count & 0xFFU, u32{kWidth});
      const u64 ones = bits == 64 ? ~u64{0} : (u64{1} << bits) - 1;
      const u32 shift = start & 0xFFU;
      return shift >= kWidth ? base : (base & ~(ones << shift)) | (field & ones) << shift;
    });
    add("shl.b" + width, [](T a, u32 by) -> T { return by < kWidth ? a << (by % kWidth) : 0; });
  }

  template <class T>
  void add_integer(const std::string& type) {
    constexpr u32 kWidth = 8 * sizeof(T);
    add("div." + type, [](T a, T b) { return quotient(a, b); });
    add("rem." + type, [](T a, T b) -> T { return Bits<T>(a) - Bits<T>(quotient(a, b)) * b; });
    forms["div." + type].check = forms["rem." + type].check = check_divisor<T>;
    add("min." + type, [](T a, T b) { return a < b ? a : b; });
    add("max." + type, [](T a, T b) { return a > b ? a : b; });
    add("shr." + type, [](T a, u32 by) -> T {
      return by < kWidth || std::is_signed_v<T> ? a >> std::min(by, kWidth - 1) : 0;
    });
    add_orderings<T>("." + type);
    add("cvt." + type + ".s8", [](std::int8_t a) { return static_cast<T>(a); });
    add("cvt." + type + ".u8", [](std::uint8_t a) { return static_cast<T>(a); });
    for (const std::string to : {"cvt.u", "cvt.s"}) {
      add(to + "16." + type, [](T a) { return static_cast<std::uint16_t>(a); });
      add(to + "32." + type, [](T a) { return static_cast<u32>(a); });
      add(to + "64." + type, [](T a) { return static_cast<u64>(a); });
    }
    add("cvt.rn.f32." + type, [](T a) { return static_cast<float>(a); });
    add("cvt.rzi.ftz." + type + ".f32", [](float a) { return saturated<T>(a); });
  }

  template <class T>
  void add_orderings(const std::string& suffix) {
    add("setp.lt" + suffix, [](T a, T b) { return a < b; });
    add("setp.le" + suffix, [](T a, T b) { return a <= b; });
    add("setp.gt" + suffix, [](T a, T b) { return a > b; });
    add("setp.ge" + suffix, [](T a, T b) { return a >= b; });
  }

  template <class T>
  void add_real(const std::string& flush, const std::string& type) {
    const std::string suffix = flush + "." + type;
    add("add" + suffix, [](T a, T b) { return a + b; });
    add("sub" + suffix, [](T a, T b) { return a - b; });
    add("mul" + suffix, [](T a, T b) { return a * b; });
    add("mul.rn" + suffix, [](T a, T b) { return a * b; });
    add("neg" + suffix, [](T a) { return -a; });
    add("abs" + suffix, [](T a) { return std::abs(a); });
    add("min" + suffix, [](T a, T b) { return a < b || std::isnan(b) ? a : b; });
    add("max" + suffix, [](T a, T b) { return a > b || std::isnan(b) ? a : b; });
    add("fma.rn" + suffix, [](T a, T b, T c) { return std::fma(a, b, c); });
    add("div.rn" + suffix, [](T a, T b) { return a / b; });
    add("rcp.rn" + suffix, [](T a) { return 1 / a; });
    add("sqrt.rn" + suffix, [](T a) { return std::sqrt(a); });
    add_orderings<T>(suffix);
    add("setp.eq" + suffix, [](T a, T b) { return a == b; });
    add("setp.num" + suffix, [](T a, T b) { return !std::isunordered(a, b); });
    add("setp.nan" + suffix, [](T a, T b) { return std::isunordered(a, b); });
    // These hold if either is NaN.
    add("setp.equ" + suffix, [](T a, T b) { return a == b || std::isunordered(a, b); });
    add("setp.neu" + suffix, [](T a, T b) { return a != b; });
    add("setp.ltu" + suffix, [](T a, T b) { return !(a >= b); });
    add("setp.leu" + suffix, [](T a, T b) { return !(a > b); });
    add("setp.gtu" + suffix, [](T a, T b) { return !(a <= b); });
    add("setp.geu" + suffix, [](T a, T b) { return !(a < b); });
  }

  void add_others() {
    add("mov.pred", [](u32 a) { return a != 0; });
    add("not.pred", [](u32 a) { return a == 0; });
    add("and.pred", [](u32 a, u32 b) { return a & b & 1U; });
    add("or.pred", [](u32 a, u32 b) { return (a | b) & 1U; });
    add("xor.pred", [](u32 a, u32 b) { return (a ^ b) & 1U; });
    add("brev.b32", [](u32 a) {
      u32 reversed = 0;
      for (u32 bit = 0; bit < 32; ++bit) reversed |= (a >> bit & 1U) << (31 - bit);
      return reversed;
    });
    add("bfind.shiftamt.u32", [](u32 a) -> u32 { return a == 0 ? ~u32{0} : std::countl_zero(a); });
    add("clz.b32", [](u32 a) -> u32 { return std::countl_zero(a); });
    add("mul.wide.u16", [](std::uint16_t a, std::uint16_t b) { return u32{a} * b; });
    add("mul.wide.u32", [](u32 a, u32 b) { return u64{a} * b; });
    add("mul.wide.s32", [](std::int32_t a, std::int32_t b) { return std::int64_t{a} * b; });
    add("bfe.u32", [](u32 a, u32 start, u32 count) -> u32 {
      const u64 ones = (u64{1} << std::min(count & 0xFFU, 32U)) - 1;
      return u64{a} >> std::min(start & 0xFFU, 32U) & ones;
    });
    add("shf.l.wrap.b32",
        [](u32 low, u32 high, u32 by) { return high << (by % 32) | low >> 1U >> (31 - by % 32); });
    add("cvt.ftz.f64.f32", [](float a) -> double { return a; });
    add("cvt.rn.ftz.f32.f64", [](double a) { return static_cast<float>(a); });
    add("cvt.rni.f32.f32", [](float a) { return std::nearbyint(a); });
    add("cvta.to.global.u64", [](u64 a) { return a; });
    // The parser gives these two names to the forms of mov.b64 that have braces.
    add("pack.b64", [](u32 low, u32 high) { return u64{high} << 32U | low; });
    forms["trap"] = {[](Warp& /*warp*/, const Instruction& /*trap*/) { require(false, "a trap"); },
                     {}};
    forms["unpack.b64"] = {unpack, {false, false, true}};
    forms["shfl.sync.bfly.b32"] = {shuffle, std::vector<bool>(6)};
    forms["vote.sync.ballot.b32"] = {vote, std::vector<bool>(3)};
  }
};

}  // namespace

const Form* find_form(std::string_view opcode) {
  static const auto& forms = (new Table)->forms;
  const auto found = forms.find(std::string(opcode));
  return found == forms.end() ? nullptr : &found->second;
}

}  // namespace sim::ptx
