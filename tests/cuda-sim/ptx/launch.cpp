#include "ptx/launch.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include <algorithm>

#include "ptx/warp.h"
#include "rules.h"

namespace sim::ptx {
namespace {

// What a warp waits for each instruction, and for each load from global memory.
constexpr double kInstructionCycles = 6;
constexpr double kLoadCycles = 400;

constexpr const char* kDivergentBarrier = "a barrier that not every thread reaches";
constexpr unsigned kExited = ~0U;

// The kernels are built to flush subnormals.
class FlushSubnormals {
#if defined(__x86_64__)
 public:
  FlushSubnormals() { _mm_setcsr(former_ | 0x8040U); }
  ~FlushSubnormals() { _mm_setcsr(former_); }

 private:
  unsigned former_ = _mm_getcsr();
#endif
};

// Lanes that have gone different ways, by the basic block that they wait at.
class Paths {
 public:
  struct Path {
    unsigned place;
    Mask lanes;
  };

  [[nodiscard]] bool empty() const { return count_ == 0; }
  Path take_earliest() { return paths_[--count_]; }

  void add(unsigned place, Mask lanes) {
    if (lanes == 0) return;
    unsigned at = count_;
    while (at > 0 && paths_[at - 1].place < place) --at;
    if (at > 0 && paths_[at - 1].place == place) {
      paths_[at - 1].lanes |= lanes;
      return;
    }
    for (unsigned i = count_++; i > at; --i) paths_[i] = paths_[i - 1];
    paths_[at] = {place, lanes};
  }

 private:
  Path paths_[kLanes];  // latest first
  unsigned count_ = 0;
};

Mask lanes_where(const std::uint32_t* predicate) {
  Mask mask = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane) mask |= (predicate[lane] & 1U) << lane;
  return mask;
}

// Runs to the next barrier, and returns the basic block that ends with it, or kExited. Before
// compute capability 7.0, all lanes must get there together.
unsigned advance(Warp& warp, const std::vector<BasicBlock>& blocks) {
  Paths paths;
  paths.add(warp.place, warp.lanes);
  while (!paths.empty()) {
    const auto [place, lanes] = paths.take_earliest();
    const BasicBlock& block = blocks[place];
    warp.active = lanes;
    for (const Instruction& instruction : block.body) instruction.run(warp, instruction);
    warp.instructions += block.instructions;
    warp.block->counts.fmas += block.fmas;
    if (block.end == BasicBlock::End::barrier) {
      require(lanes == warp.lanes, kDivergentBarrier);
      warp.place = block.next;
      return place;
    }
    if (block.end == BasicBlock::End::exit) continue;
    const Mask taken = block.end == BasicBlock::End::branch
                           ? lanes & lanes_where(warp.at<std::uint32_t>(block.predicate))
                           : 0;
    paths.add(block.next, lanes & ~taken);
    paths.add(block.taken, taken);
  }
  return kExited;
}

void run_block(ThreadBlock& block, std::vector<Warp>& warps) {
  static std::uint64_t phases = 0;
  const std::vector<BasicBlock>& code = block.launch.kernel->blocks;
  block.first_phase = phases + 1;
  for (unsigned barrier = 0; barrier != kExited;) {
    block.phase = ++phases;
    barrier = advance(warps[0], code);
    for (std::size_t i = 1; i < warps.size(); ++i) {
      require(advance(warps[i], code) == barrier, kDivergentBarrier);
    }
  }
}

void set_special(const Warp& warp, unsigned number, unsigned value) {
  std::fill_n(warp.registers + number * kLanes, kLanes, value);
}

std::vector<Warp> make_warps(ThreadBlock& block) {
  static auto& files = *new std::vector<std::uint32_t>;
  const Launch& launch = block.launch;
  const Kernel& kernel = *launch.kernel;
  const unsigned threads = launch.block.x * launch.block.y;
  const std::size_t words = std::size_t{(threads + kLanes - 1) / kLanes} * kernel.register_words;
  if (files.size() < words + kLanes) files.resize(words + kLanes);
  // Each register starts a cache line.
  std::uint32_t* file = files.data() + -(reinterpret_cast<std::uintptr_t>(files.data()) / 4) % 16;
  std::vector<Warp> warps;
  for (unsigned first = 0; first < threads; first += kLanes, file += kernel.register_words) {
    const Warp& warp = warps.emplace_back(
        Warp{&block, file, first, kAllLanes >> (kLanes - std::min(kLanes, threads - first))});
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      file[lane] = (first + lane) % launch.block.x;
      file[kLanes + lane] = (first + lane) / launch.block.x;
    }
    set_special(warp, 2, launch.block.x);
    set_special(warp, 3, launch.block.y);
    set_special(warp, 6, launch.grid.x);
    set_special(warp, 7, launch.grid.y);
    for (const auto& [slot, wide, bits] : kernel.constants) {
      if (wide) std::fill_n(warp.at<std::uint64_t>(slot), kLanes, bits);
      if (!wide) std::fill_n(file + slot, kLanes, static_cast<std::uint32_t>(bits));
    }
  }
  if (launch.backwards) std::reverse(warps.begin(), warps.end());
  return warps;
}

}  // namespace

double run(const Launch& launch, KernelCounts& counts) {
  [[maybe_unused]] const FlushSubnormals flush;
  ThreadBlock block{launch, counts, std::vector<char>(launch.shared_bytes)};
  std::vector<Warp> warps = make_warps(block);
  const std::uint64_t layer = std::uint64_t{launch.grid.x} * launch.grid.y;
  const std::uint64_t blocks = layer * launch.layers;
  std::uint64_t instructions = 0;
  double longest = 0;
  for (std::uint64_t turn = 0; turn < blocks; ++turn) {
    const std::uint64_t number = launch.backwards ? blocks - 1 - turn : turn;
    for (Warp& warp : warps) {
      set_special(warp, 4, static_cast<unsigned>(number % launch.grid.x));
      set_special(warp, 5, static_cast<unsigned>(number % layer / launch.grid.x));
      set_special(warp, 8, static_cast<unsigned>(number / layer));
      warp.instructions = warp.global_loads = warp.place = 0;
    }
    run_block(block, warps);
    for (const Warp& warp : warps) {
      instructions += warp.instructions;
      longest = std::max(longest, static_cast<double>(warp.instructions) * kInstructionCycles +
                                      static_cast<double>(warp.global_loads) * kLoadCycles);
    }
  }
  ++counts.launches;
  counts.instructions += instructions;
  return std::max(longest, static_cast<double>(instructions) / kInstructionsPerCycle);
}

}  // namespace sim::ptx
