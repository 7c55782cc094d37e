#include "train/executor.h"

namespace minnow {

BatchKind kind_of(const Model& model, const Feed& feed, Index rows) {
  const Index plain_fields =
      model.network.input_count() +
      (model.objective ? model.objective->target_count() : model.network.output_count());
  const std::vector<Index>& widths = feed.source->widths();
  BatchKind kind{feed.mode, rows, length(widths) > plain_fields, rows,
                 model.network.stretches(widths)};
  for (Index i = plain_fields; i < length(widths); ++i) {
    kind.weighs_steps = kind.weighs_steps || numbered(widths, i) > 1;
  }
  return kind;
}

void require_widths(const BatchSource& source, const Plan& plan) {
  if (source.widths() == plan.field_widths) return;
  reject("The data have rows of the widths " + to_string(source.widths()) +
         ", but the model needs " + to_string(plan.field_widths) + ".");
}

void refuse_torn_model() {
  throw Error(ErrorKind::device, "The device failed in the middle of a step.");
}

void Executor::run(Mode mode, BatchSource& source, Index rows, const OutputReader& read) {
  const bool trains = mode == Mode::train;
  if (trains && !model_->optimizer) reject("The model has no optimizer.");
  // Outside training, each batch of a pass still draws random numbers of its own.
  const Step untrained{static_cast<std::uint64_t>(evaluated_rows_)};
  queue({mode, &source}, rows, trains ? model_->optimizer->step(progress_) : untrained, read);
  mode_ = mode;
  evaluated_rows_ += rows;
  if (trains) {
    ++progress_.steps;
    ++progress_.updates;
  }
}

void Executor::reset_metrics() {
  reset_totals();
  evaluated_rows_ = 0;
}

Logs Executor::metrics() {
  if (!model_->objective || evaluated_rows_ == 0) return {};
  std::vector<double> totals(static_cast<std::size_t>(model_->total_count()));
  read_totals(totals);
  if (const CustomStep* step = model_->step_for(mode_)) return step->read(totals);
  return model_->objective->read(totals, evaluated_rows_);
}

std::vector<std::string> Executor::coarse_metrics() {
  if (!model_->objective || evaluated_rows_ == 0 || model_->step_for(mode_) != nullptr) return {};
  std::vector<double> totals(static_cast<std::size_t>(model_->total_count()));
  read_totals(totals);
  return model_->objective->coarse_metrics(totals);
}

Fault Executor::settle() {
  const Fault fault = model_->optimizer ? read_fault() : Fault{};
  if (fault.cause != Fault::none) {
    progress_.updates -= progress_.steps - fault.step;
    progress_.steps = fault.step;
  }
  return fault;
}

}  // namespace minnow
