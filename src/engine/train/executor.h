// A model on a device: it holds the weights and the optimizer's state there, and runs batches.
#pragma once

#include <functional>
#include <memory>

#include "data/source.h"
#include "nn/model.h"

namespace minnow {

// Takes the places of the predictions for some rows of a batch.
using OutputReader = std::function<void(const std::vector<Floats>& outputs, Index rows)>;

// A source, and what its batches are for.
struct Feed {
  Mode mode;
  BatchSource* source;
};

BatchKind kind_of(const Model& model, const Feed& feed, Index rows);
void require_widths(const BatchSource& source, const Plan& plan);

// Weights start as zeros, and slots as the optimizer starts them.
class Executor {
 public:
  Executor(Device& device, std::shared_ptr<const Model> model)
      : device_(device), model_(std::move(model)) {}
  virtual ~Executor() = default;

  // Told, once, that batches of `rows` will be run in parts of `part_rows`.
  std::function<void(Index rows, Index part_rows)> on_split;

  [[nodiscard]] const Model& model() const { return *model_; }
  Device& device() { return device_; }
  // Counts steps that the device has refused, until settle().
  Progress& progress() { return progress_; }

  // `region` is the weights, or for a trained weight, a slot. Once the device has failed part of
  // the way through a change, reading is refused.
  virtual void write(const Weight& weight, Region region, const float* values) = 0;
  virtual void read(const Weight& weight, Region region, float* values) = 0;

  // Takes the memory for the batches that `source` is known to give.
  virtual void prepare(Mode mode, BatchSource& source) = 0;
  // Keeps what there is room for of a source that will be read many times.
  virtual void keep_data(BatchSource& source) = 0;

  // Queues the current batch of `source`. For a size of batch that has been prepared, this neither
  // takes memory nor waits.
  void run(Mode mode, BatchSource& source, Index rows, const OutputReader& read = {});
  // Whether others that share its launches should have their turn before the next run().
  [[nodiscard]] virtual bool has_had_its_turn() const { return false; }
  // Whether that is sure to come within a few batches.
  [[nodiscard]] virtual bool takes_turns() const { return false; }

  void reset_metrics();
  // Of the batches since reset_metrics(). Waits for the device.
  Logs metrics();
  // The names of those that had too few thresholds. Waits too.
  std::vector<std::string> coarse_metrics();

  // Waits for the device. If training has diverged, takes the refused steps off progress().
  Fault settle();

 private:
  virtual void queue(const Feed& feed, Index rows, Step step, const OutputReader& read) = 0;
  virtual void reset_totals() = 0;
  virtual void read_totals(std::vector<double>& totals) = 0;
  virtual Fault read_fault() = 0;

  Device& device_;
  std::shared_ptr<const Model> model_;
  Progress progress_;
  Mode mode_ = Mode::predict;  // of the last batch
  Index evaluated_rows_ = 0;
};

[[noreturn]] void refuse_torn_model();

}  // namespace minnow
