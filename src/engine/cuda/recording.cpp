// Records the launches of a step, and replays them for many models at once.
#include <cstring>

#include "cuda/grids.h"
#include "cuda/launcher.h"

namespace minnow::cuda {
namespace {

constexpr Index kMostGridLayers = 65535;

RecordedLaunch recorded(Kernel kernel, const Grid& grid, Index first_word, Index most_jobs) {
  return {static_cast<int>(kernel),
          {grid.blocks_x, grid.blocks_y, grid.threads_x, grid.threads_y, grid.shared_bytes},
          first_word,
          most_jobs};
}

}  // namespace

void Queue::record(Kernel kernel, const Grid& grid, const void* argument, std::size_t bytes,
                   Index instructions) const {
  if (!is_batchable(kernel)) reject("An operation has no batched form.");
  std::vector<std::uint64_t>& program = recording->program;
  const Index first_word = length(program);
  program.resize(program.size() + padded_to_word(bytes) / sizeof(std::uint64_t));
  std::memcpy(program.data() + first_word, argument, bytes);
  const Index most_jobs = fitting(limits.instructions, instructions, kMostGridLayers);
  recording->launches.push_back(recorded(batched_form(kernel), grid, first_word, most_jobs));
}

Recording record_step(Queue queue, const std::vector<Op>& ops, Index field_floats) {
  Recording recording;
  recording.launches = {recorded(Kernel::feed, over_elements(field_floats), 0, kMostGridLayers)};
  queue.recording = &recording;
  launch(queue, ops.data(), ops.size(), {});
  return recording;
}

void replay(Context& context, const Launches& launches, DevicePtr<BatchedJob> jobs, Index count) {
  for (const RecordedLaunch& one : launches) {
    const auto [blocks_x, blocks_y, threads_x, threads_y, shared_bytes] = one.grid;
    for (Index first = 0; first < count; first += one.most_jobs) {
      const auto layers = static_cast<unsigned>(std::min(one.most_jobs, count - first));
      context.launch_batched(static_cast<Kernel>(one.kernel),
                             {blocks_x, blocks_y, threads_x, threads_y, shared_bytes, layers},
                             {jobs + first, one.first_word});
    }
  }
}

}  // namespace minnow::cuda
