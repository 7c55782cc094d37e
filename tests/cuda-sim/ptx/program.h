// PTX in the form that the simulator runs: each instruction works on the 32 lanes of a warp.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace sim::ptx {

inline constexpr unsigned kLanes = 32;

// Where a register's lanes start in its warp's file, in words of 32 bits. A register of 64 bits is
// "wide". Narrower ones and predicates take a word for each lane. Constants are registers too.
using Slot = std::uint32_t;

// These come first in every file.
inline constexpr std::string_view kSpecialRegisters[] = {"%tid.x",    "%tid.y",    "%ntid.x",
                                                         "%ntid.y",   "%ctaid.x",  "%ctaid.y",
                                                         "%nctaid.x", "%nctaid.y", "%ctaid.z"};

enum class Space : std::uint8_t { parameter, global, shared };

// Of a load or a store. Its address is the first operand, and its values follow.
struct Access {
  std::int32_t offset;
  Space space;
  std::uint8_t values;
  bool wide_address, is_volatile;
};

struct Warp;
struct Instruction;
using Handler = void (*)(Warp& warp, const Instruction& instruction);

struct Instruction {
  Handler run;
  std::array<Slot, 6> operands;
  Access access;
};

struct BasicBlock {
  enum class End { jump, branch, barrier, exit };

  std::vector<Instruction> body;
  End end = End::exit;
  Slot predicate = 0;
  unsigned taken = 0, next = 0;  // only a branch has the first
  unsigned instructions = 0, fmas = 0;
};

struct Constant {
  Slot slot;
  bool wide;
  std::uint64_t bits;
};

struct Kernel {
  std::string name;
  std::size_t argument_bytes = 0;
  unsigned most_threads = 1024;
  // The first is the entry. A block comes after all that lead to it, other than round a loop, and
  // the blocks of a loop are together. So lanes that have parted meet again if the earliest go
  // first.
  std::vector<BasicBlock> blocks;
  std::vector<Constant> constants;
  Slot register_words = 0;
};

// By name. Anything that is not understood is a violation.
std::map<std::string, Kernel> parse(std::string_view text);

// Puts blocks in the order that Kernel promises, and drops those that can't be reached.
void order_blocks(std::vector<BasicBlock>& blocks);

// An instruction other than a load, a store or a change of flow.
struct Form {
  Handler run;
  std::vector<bool> wide;   // for each operand
  Handler check = nullptr;  // runs first, on the same operands
};

// Null if there is no such instruction.
const Form* find_form(std::string_view opcode);
// `type` is such as "f32", and `wide` is the width of the registers.
Handler find_access(bool stores, std::string_view type, bool wide);

}  // namespace sim::ptx
