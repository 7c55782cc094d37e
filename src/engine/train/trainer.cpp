#include "train/trainer.h"

#include <algorithm>

namespace minnow {
namespace {

struct PassEvents {
  Event batch_begin, batch_end, tick;
};

PassEvents events_of(Mode mode) {
  switch (mode) {
    case Mode::train: return {Event::train_batch_begin, Event::train_batch_end, Event::train_tick};
    case Mode::evaluate: return {Event::test_batch_begin, Event::test_batch_end, Event::other_tick};
    case Mode::predict: break;
  }
  return {Event::predict_batch_begin, Event::predict_batch_end, Event::other_tick};
}

bool has_embedding(const Model& model) {
  const auto& weights = model.network.weights();
  return std::any_of(weights.begin(), weights.end(), [](const Weight& weight) {
    return weight.spec.name.find("embeddings") != std::string::npos;
  });
}

std::string divergence_report(const Model& model, const Fault& fault, Index epoch, Index batch,
                              bool untrained) {
  const std::string sign = fault.cause == Fault::loss       ? "the loss is not finite"
                           : fault.cause == Fault::gradient ? "the update is too large to apply"
                                                            : "a batch's variance is not finite";
  const std::string cause =
      untrained ? "The optimizer had not changed any weight yet, so the likely cause is inputs or "
                  "targets on a huge scale, or a loss that does not suit the last activation."
                : "The likely cause is a learning rate that is too high for the scale of the data. "
                  "Lower it, scale the data, or set `clipnorm`.";
  return "Training diverged in epoch " + std::to_string(epoch + 1) + ", batch " +
         std::to_string(batch + 1) + ": " + sign + ".\n" + cause +
         "\nIn a loss of your own, keep the arguments of `log()` and `sqrt()` above 0." +
         (has_embedding(model) ? "\nKeep an embedding's tokens below its `input_dim`." : "") +
         "\nThat step was not applied: the model is as it was before it.";
}

}  // namespace

Trainer::Trainer(Executor& executor, const std::vector<Callback*>& callbacks)
    : executor_(executor), listeners_(static_cast<std::size_t>(Event::other_tick) + 1) {
  for (std::size_t event = 0; event < listeners_.size(); ++event) {
    for (Callback* callback : callbacks) {
      if (callback->wants(static_cast<Event>(event))) listeners_[event].push_back(callback);
    }
  }
}

void Trainer::fit(BatchSource& training, BatchSource* validation, const FitOptions& options) {
  start({&training, validation}, options);
  while (advance()) {
  }
}

void Trainer::start(const FitSources& sources, const FitOptions& options) {
  sources_ = sources;
  options_ = options;
  executor_.prepare(Mode::train, *sources.training);
  for (BatchSource* evaluated : {sources.validation, sources.held_out}) {
    if (evaluated != nullptr) executor_.prepare(Mode::evaluate, *evaluated);
  }
  // Data takes only what the steps leave, and a generator's steps have not been planned yet.
  if (sources.training->batches() > 0 && options.keeps_data) {
    executor_.keep_data(*sources.training);
    if (sources.validation != nullptr) executor_.keep_data(*sources.validation);
  }
  epoch_ = options.first_epoch;
  stage_ = Stage::starting;
}

bool Trainer::advance() {
  if (stage_ == Stage::starting) {
    if (!options_.resumes) notify(Event::train_begin, 0);
    start_epoch();
  } else if (stage_ != Stage::ended && pass_.ended) {
    follow_pass();
  }
  if (stage_ == Stage::ended) return false;
  continue_pass();
  return true;
}

// Or ends training, if there is no epoch to come.
void Trainer::start_epoch() {
  const bool goes_on = epoch_ < options_.epochs && !stop_;
  has_paused_ = goes_on && epoch_ == options_.pause_epoch;
  if (goes_on && !has_paused_) {
    stage_ = Stage::training;
    notify(Event::epoch_begin, epoch_);
    epoch_first_step_ = executor_.progress().steps;
    sources_.training->start(epoch_first_step_, options_.steps_per_epoch);
    return start_pass(Mode::train, *sources_.training, options_.steps_per_epoch);
  }
  Logs last = history_.empty() ? Logs{} : history_.back();
  if (!has_paused_) notify(Event::train_end, 0, last);
  stage_ = sources_.held_out == nullptr ? Stage::ended : Stage::evaluating;
  if (stage_ == Stage::evaluating) start_evaluation(*sources_.held_out, 0);
}

void Trainer::follow_pass() {
  if (stage_ == Stage::evaluating) {
    held_out_metrics_ = end_evaluation();
    stage_ = Stage::ended;
    return;
  }
  if (stage_ == Stage::training) {
    check_divergence();
    epoch_logs_ = executor_.metrics();
    if (sources_.validation != nullptr && options_.validates(epoch_)) {
      stage_ = Stage::validating;
      return start_evaluation(*sources_.validation, options_.validation_steps);
    }
  } else {
    for (const auto& [name, value] : end_evaluation())
      epoch_logs_.emplace_back("val_" + name, value);
  }
  notify(Event::epoch_end, epoch_, history_.emplace_back(std::move(epoch_logs_)));
  ++epoch_;
  start_epoch();
}

void Trainer::start_evaluation(BatchSource& source, Index steps) {
  notify(Event::test_begin, 0);
  source.start(0, 0);
  start_pass(Mode::evaluate, source, steps);
}

Logs Trainer::end_evaluation() {
  Logs logs = executor_.metrics();
  notify(Event::test_end, 0, logs);
  return logs;
}

Logs Trainer::evaluate(BatchSource& source, Index steps) {
  start_evaluation(source, steps);
  while (!pass_.ended) continue_pass();
  return end_evaluation();
}

void Trainer::predict(BatchSource& source, Index steps, const PredictionSink& sink) {
  const std::vector<Shape> shapes = executor_.model().network.output_shapes();
  PredictionQueue predictions(executor_.device(), sink);
  notify(Event::predict_begin, 0);
  source.start(0, 0);
  start_pass(Mode::predict, source, steps);
  const OutputReader read = [&](const std::vector<Floats>& outputs, Index rows) {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      predictions.add(i, outputs[i], rows, element_count(shapes[i]));
    }
  };
  while (!pass_.ended) continue_pass(read);
  predictions.flush();
  notify(Event::predict_end, 0);
}

void Trainer::start_pass(Mode mode, BatchSource& source, Index steps) {
  executor_.reset_metrics();
  pass_ = {mode, &source, steps};
}

void Trainer::continue_pass(const OutputReader& read) {
  const Mode mode = pass_.mode;
  const PassEvents events = events_of(mode);
  // With nobody to hear it, a tick only bounds this call, and would put a wave's lane out of step.
  const bool ticks = is_heard(events.tick) || !executor_.takes_turns();
  if (!is_heard(events.tick)) last_tick_ = Clock::now();
  for (bool pauses = false; !pauses && !pass_.ended;) {
    const Index rows = pass_.source->next();
    if (rows == 0 && pass_.batch == 0) {
      reject("The generator has run out of batches.\nIt must start again after it returns NULL.");
    }
    pass_.ended = rows == 0;
    if (pass_.ended) return;
    notify(events.batch_begin, pass_.batch);
    executor_.run(mode, *pass_.source, rows, read);
    report(mode, events.batch_end, pass_.batch++);
    pauses = executor_.has_had_its_turn();
    if (ticks && Clock::now() - last_tick_ >= kTickInterval) {
      report(mode, events.tick, pass_.batch);
      last_tick_ = Clock::now();
      pauses = true;
    }
    pass_.ended = pass_.batch == pass_.steps || (stop_ && mode == Mode::train);
  }
}

Timing Trainer::timing() const {
  Timing timing{0, std::chrono::duration<double>(Clock::now() - started_).count(),
                notifying_.seconds()};
  for (const BatchSource* source : {sources_.training, sources_.validation, sources_.held_out}) {
    if (source != nullptr) timing.data += source->waiting.seconds();
  }
  timing.compute = std::max(timing.compute - timing.data - timing.callbacks, 0.0);
  return timing;
}

bool Trainer::is_heard(Event event) const {
  return !listeners_[static_cast<std::size_t>(event)].empty();
}

void Trainer::notify(Event event, Index index, Logs& logs) {
  for (Callback* callback : listeners_[static_cast<std::size_t>(event)]) {
    const Stopwatch::Lap lap(notifying_);
    callback->notify({event, index, logs, executor_, stop_});
  }
}

void Trainer::notify(Event event, Index index) {
  Logs none;
  notify(event, index, none);
}

// Metrics mean a wait for the device, so they are fetched only for someone who listens.
void Trainer::report(Mode mode, Event event, Index index) {
  if (!is_heard(event)) return;
  if (mode == Mode::train) check_divergence();
  Logs logs = mode == Mode::predict ? Logs{} : executor_.metrics();
  notify(event, index, logs);
}

void Trainer::check_divergence() {
  const Fault fault = executor_.settle();
  if (fault.cause == Fault::none) return;
  const auto batch = static_cast<Index>(fault.step - epoch_first_step_);
  throw Error(ErrorKind::diverged, divergence_report(executor_.model(), fault, epoch_, batch,
                                                     executor_.progress().updates == 0));
}

}  // namespace minnow
