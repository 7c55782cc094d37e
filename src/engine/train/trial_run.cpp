#include "train/trial_run.h"

#include <algorithm>
#include <utility>

namespace minnow {
namespace {

struct Abandoned {};

class CallerRelay final : public Callback {
 public:
  CallerRelay(const TrialRun& run, const CallerCallback& callback)
      : run_(run), callback_(callback) {}

  [[nodiscard]] bool wants(Event event) const override {
    return std::count(callback_.events.begin(), callback_.events.end(), event) > 0;
  }

  void notify(const Moment& moment) override {
    const auto call = [&] { return callback_.notify(run_, moment); };
    if (!(run_.on_caller ? run_.on_caller(call) : call())) throw Abandoned{};
  }

 private:
  const TrialRun& run_;
  const CallerCallback& callback_;
};

}  // namespace

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorKind::out_of_memory, "The computer has run out of memory."};
  } catch (const std::exception& error) {
    return {ErrorKind::device, error.what()};
  }
}

TrialRun::TrialRun(Device& device, Trial& trial, const std::shared_ptr<TableStore>& store,
                   int threads)
    : trial_(trial) {
  const auto source_of = [&](const Rows& rows) {
    TableOptions options = rows.options;
    options.threads = threads;
    options.store = store;
    return make_table_source(device, rows.tables, std::move(options));
  };
  training_ = source_of(trial.training);
  if (trial.validation) validation_ = source_of(*trial.validation);
  if (trial.held_out) held_out_ = source_of(*trial.held_out);
  for (const Config& config : trial.monitors) {
    std::unique_ptr<Monitor> monitor =
        make_monitor(config, [&trial](const std::string& line) { trial.said.push_back(line); });
    monitors_.push_back(monitor.get());
    callbacks_.push_back(std::move(monitor));
  }
  for (const CallerCallback& callback : trial.caller_callbacks) {
    callbacks_.insert(callbacks_.begin() + callback.place,
                      std::make_unique<CallerRelay>(*this, callback));
  }
}

bool TrialRun::needs_caller() const {
  return std::any_of(trial_.caller_callbacks.begin(), trial_.caller_callbacks.end(),
                     [](const CallerCallback& callback) { return !callback.events.empty(); });
}

std::vector<Feed> TrialRun::feeds() const {
  std::vector<Feed> all{{Mode::train, training_.get()}};
  for (BatchSource* source : {validation_.get(), held_out_.get()}) {
    if (source != nullptr) all.push_back({Mode::evaluate, source});
  }
  return all;
}

void TrialRun::start(std::unique_ptr<Executor> executor, bool may_split) {
  executor_ = std::move(executor);
  executor_->on_split = [this, may_split](Index /*rows*/, Index part_rows) {
    if (!may_split || !trial_.may_split) {
      throw Error(ErrorKind::out_of_memory, "A whole batch does not fit.");
    }
    trial_.part_rows = part_rows;
  };
  if (trial_.state) trial_.state->restore(*executor_);
  for (std::size_t i = 0; i < trial_.monitor_states.size(); ++i) {
    monitors_[i]->state = trial_.monitor_states[i];
  }
  std::vector<Callback*> callbacks;
  callbacks.reserve(callbacks_.size() + 1);
  for (const auto& callback : callbacks_) callbacks.push_back(callback.get());
  callbacks.push_back(this);
  trainer_.emplace(*executor_, callbacks)
      .start({training_.get(), validation_.get(), held_out_.get()}, trial_.options);
}

bool TrialRun::wants(Event event) const {
  return event == Event::epoch_end && trial_.wants_state && executor_->device().can_be_lost();
}

void TrialRun::notify(const Moment& /*moment*/) {
  trial_.state = Snapshot::of(*executor_);
  kept_epochs_ = trainer_->history().size();
}

bool TrialRun::advance() {
  if (ended_) return false;
  try {
    if (trainer_ && trainer_->advance()) {
      if (trial_.live_histories != nullptr)
        trial_.live_histories->post(trial_.number, trainer_->history());
      return true;
    }
    trial_.has_ended = true;
  } catch (const Abandoned&) {
    stop();
  } catch (...) {
    trial_.error = current_error();
  }
  stop();
  return false;
}

void TrialRun::stop() {
  if (std::exchange(ended_, true)) return;
  if (trial_.live_histories != nullptr) trial_.live_histories->remove(trial_.number);
  if (kept_epochs_ == 0) trial_.state.reset();
  if (!trainer_) return;
  try {
    trial_.history = trainer_->history();
    trial_.timing = trainer_->timing();
    trial_.held_out_metrics = trainer_->held_out_metrics();
    trial_.has_paused = trainer_->has_paused();
    trial_.monitor_states.clear();
    for (Monitor* monitor : monitors_) {
      if (trial_.options.pause_epoch >= 0) trial_.monitor_states.push_back(monitor->state);
    }
    // Last, since it alone needs a device that still works.
    if (trial_.wants_state) trial_.state = Snapshot::of(*executor_);
  } catch (...) {
    if (!trial_.error) trial_.error = current_error();
    if (trial_.wants_state) trial_.history.resize(kept_epochs_);
  }
}

double TrialRun::take_progress() {
  const Index epochs = trial_.options.epochs - trial_.options.first_epoch;
  const double done =
      ended_ || !trainer_ || epochs <= 0
          ? 1
          : static_cast<double>(trainer_->history().size()) / static_cast<double>(epochs);
  return done - std::exchange(reported_, done);
}

}  // namespace minnow
