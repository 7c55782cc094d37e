// Where batches come from.
#pragma once

#include <vector>

#include "core/stopwatch.h"
#include "data/batch_order.h"
#include "data/table.h"
#include "device/device.h"

namespace minnow {

// A batch as rows of tables. For each field there is a table, and its copy on the device or null.
struct Listing {
  const std::shared_ptr<const Table>* tables = nullptr;
  const Floats* copies = nullptr;
  const BatchOrder* order = nullptr;
};

// A batch has one field for each input, target and set of sample weights, in that order.
class BatchSource {
 public:
  virtual ~BatchSource() = default;

  // In one pass over the data, or 0 if that is not known.
  [[nodiscard]] virtual Index batches() const = 0;
  // The sizes of batch that are known to come, so that their memory can be taken beforehand.
  [[nodiscard]] virtual std::vector<Index> batch_sizes() const = 0;

  // Starts an epoch at the model's step `step`. With a number of `steps` other than 0, the caller
  // ends the epoch, and the source goes on where an epoch that ended at `step` left off.
  virtual void start(std::uint64_t step, Index steps) = 0;

  // Moves to the next batch and returns its rows, or 0 at the end.
  virtual Index next() = 0;

  // The floats in a row of each field of the current batch.
  [[nodiscard]] virtual const std::vector<Index>& widths() const = 0;

  // Queues the copies that put `rows` rows of the current batch, from `first`, in `fields`.
  virtual void deliver(const std::vector<Floats>& fields, Index first, Index rows) = 0;

  // The current batch, for a caller that gathers it without deliver(). A source that has no
  // persistent tables gives nulls.
  [[nodiscard]] virtual Listing listing() const { return {}; }

  // Asks a source that will be read many times to keep on the device what there is room for.
  // Batches are the same either way. `delivers` is false if only listing() will be used.
  virtual void keep_on_device(bool /*delivers*/) {}

  // The time that the caller has spent on making batches, or on waiting for them.
  Stopwatch waiting;
};

}  // namespace minnow
