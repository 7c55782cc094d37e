// Brings predictions from a device to their sink, with one wait for as many batches as it allows.
#pragma once

#include <functional>

#include "device/device.h"

namespace minnow {

// Takes a batch's predictions for one output, row-major.
using PredictionSink = std::function<void(std::size_t output, const float* values, Index rows)>;

class PredictionQueue {
 public:
  PredictionQueue(Device& device, const PredictionSink& sink) : device_(device), sink_(sink) {}
  ~PredictionQueue();
  PredictionQueue(const PredictionQueue&) = delete;
  PredictionQueue& operator=(const PredictionQueue&) = delete;

  // The sink gets them in this order, now or at a later call.
  void add(std::size_t output, Floats values, Index rows, Index width);
  void flush();

 private:
  struct Piece {
    std::size_t output;
    Index rows;
    std::vector<float> values;
  };

  Device& device_;
  const PredictionSink& sink_;
  std::vector<Piece> pieces_;  // which the device has yet to fill
  std::size_t queued_bytes_ = 0;
  std::vector<float> direct_;
};

}  // namespace minnow
