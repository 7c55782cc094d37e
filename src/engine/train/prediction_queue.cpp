#include "train/prediction_queue.h"

#include <utility>

namespace minnow {

// After an error or an interrupt, the device must not write to pieces that are gone.
PredictionQueue::~PredictionQueue() {
  if (pieces_.empty()) return;
  try {
    device_.wait();
  } catch (const std::exception&) {
    // It has dropped them, and its next call reports the failure.
  }
}

void PredictionQueue::add(std::size_t output, Floats values, Index rows, Index width) {
  const auto count = static_cast<std::size_t>(rows * width);
  const std::size_t bytes = count * sizeof(float);
  if (queued_bytes_ + bytes > device_.download_room()) flush();
  if (bytes == 0 || bytes > device_.download_room()) {
    direct_.resize(count);
    device_.download(direct_.data(), values, length(direct_));
    return sink_(output, direct_.data(), rows);
  }
  Piece& piece = pieces_.emplace_back(Piece{output, rows, std::vector<float>(count)});
  queued_bytes_ += bytes;
  device_.queue_download(piece.values.data(), values.address, bytes);
}

void PredictionQueue::flush() {
  if (pieces_.empty()) return;
  const std::vector<Piece> pieces = std::exchange(pieces_, {});
  queued_bytes_ = 0;
  device_.wait();
  for (const Piece& piece : pieces) sink_(piece.output, piece.values.data(), piece.rows);
}

}  // namespace minnow
