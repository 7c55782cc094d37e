// The shuffle of core/random.cpp, in which row i takes a random place up to its own, and the row
// that was there moves to place i. A block makes many of those moves at once, to the same end.
#include "cuda/kernels/grid.cuh"

namespace minnow::cuda::grid {

// Makes the moves from `start` on, one for each thread. Each follows its two rows through the later
// moves, and no row is followed twice.
MINNOW_INLINE void shuffle_step(const Shuffle& o, int start) {
  const int self = threadIdx.x;
  const int moves = smaller(kShuffleThreads, o.count - start);
  const unsigned i = start + self;
  const auto bits = static_cast<std::uint32_t>(draw_bits(o.key, i / 2) >> (i % 2 * 32));
  const auto target = static_cast<int>(std::uint64_t{bits} * (i + 1) >> 32);
  store_shared(self, target);
  barrier();
  // Whether it is the first to move a row that an earlier step has placed.
  bool displaces = self < moves && target < start;
  for (int other = 0; other < self; ++other) displaces &= load_shared<int>(other) != target;
  const std::int32_t displaced = displaces ? load(o.order, target) : 0;
  int new_place = target;
  auto displaced_place = static_cast<int>(i);
  for (int other = self + 1; other < moves; ++other) {
    const int taken = load_shared<int>(other);
    if (taken == new_place) new_place = start + other;
    if (taken == displaced_place) displaced_place = start + other;
  }
  barrier();
  if (displaces) store(o.order, displaced_place, displaced);
  if (self < moves) {
    const std::int32_t row = given(o.listed) ? load(o.listed, i) : o.first_row + start + self;
    store(o.order, new_place, row);
  }
}

// Its items are shuffles, and there is a block for each.
MINNOW_KERNEL(shuffle, args) {
  const Shuffle o = load(args.operation, args.slice.first_item + blockIdx.x);
  const Index end = smaller<Index>(args.slice.end_step * kShuffleThreads, o.count);
  for (Index start = args.slice.first_step * kShuffleThreads; start < end;
       start += kShuffleThreads) {
    shuffle_step(o, static_cast<int>(start));
  }
}

}  // namespace minnow::cuda::grid
