// A wave goes in rounds: every trial queues work until it needs a result, and then the device does
// all of it. The next wave starts when the last trial of this one has ended.
#include <algorithm>
#include <utility>

#include "core/threads.h"
#include "train/fleet.h"
#include "train/fused_executor.h"
#include "train/trial_queue.h"

namespace minnow {
namespace {

// Three times what an H100 runs at once.
constexpr Index kMostFusedTrials = 792;
// These share one stream, so all that they gain is work to fill each other's waits.
constexpr Index kMostPlainTrials = 4;

class WaveFleet final : public Fleet {
 public:
  WaveFleet(std::unique_ptr<Device> device, int threads, std::chrono::milliseconds turn)
      : device_(std::move(device)), threads_(threads), turn_(turn) {}

  void add(std::unique_ptr<Trial> trial) override { waiting_.push(std::move(trial)); }
  bool wants_more() override { return waiting_.is_below(kMostFusedTrials); }
  double progress() override { return progress_; }

  Trials collect(bool more_to_come) override {
    const auto deadline = Clock::now() + turn_;
    do {
      const bool hungry = more_to_come && wants_more();
      if (running_.empty() && (hungry || waiting_.size() == 0)) break;
      if (running_.empty()) start_wave();
      run_round();
      if (hungry) break;
    } while (Clock::now() < deadline);
    return std::exchange(ended_, {});
  }

  Trials stop() override {
    for (Entrant& entrant : running_) {
      entrant.run->stop();
      end(entrant);
    }
    running_.clear();
    wave_.reset();
    return std::exchange(ended_, {});
  }

 private:
  struct Candidate {
    Index place;  // in the queue
    std::unique_ptr<TrialRun> run;
    FusedPlans plans;
  };

  std::optional<Candidate> candidate_at(Index place) {
    Trial& trial = waiting_.at(place);
    try {
      auto run = std::make_unique<TrialRun>(*device_, trial, waiting_.store, threads_);
      std::optional<FusedPlans> plans = fused_plans_for(*device_, *trial.model, run->feeds());
      if (!plans) plans = batched_plans_for(*device_, *trial.model, run->feeds());
      if (plans) return Candidate{place, std::move(run), std::move(*plans)};
    } catch (const Error&) {
      // The general path meets the same error, and leaves it in the trial.
    }
    return {};
  }

  // The first trial that waits decides the kind of wave.
  void start_wave() {
    if (const auto first = candidate_at(0)) return start_shared_wave(first->plans.is_batched());
    for (Index place = 0; place < waiting_.size() && length(running_) < kMostPlainTrials;) {
      if (candidate_at(place)) {
        ++place;
        continue;
      }
      if (!start_plain(place)) return;
    }
  }

  bool start_plain(Index place) {
    std::optional<Entrant> entrant = waiting_.admit(*device_, threads_, running_.empty(), place);
    if (!entrant) return false;
    if (!entrant->run) {
      end(*entrant);
      return false;
    }
    running_.push_back(std::move(*entrant));
    return true;
  }

  void start_shared_wave(bool batched) {
    // The other half is for the data.
    const std::size_t room = device_->pool().room() / 2;
    std::vector<Candidate> chosen;
    std::size_t bytes = 0;
    double cost = 0;
    for (Index place = 0; place < waiting_.size() && length(chosen) < kMostFusedTrials; ++place) {
      std::optional<Candidate> candidate = candidate_at(place);
      if (!candidate || candidate->plans.is_batched() != batched) continue;
      bytes += candidate->plans.device_bytes();
      // A round takes at least a step of each, and an interrupt waits for it.
      if (batched) cost += candidate->plans.most_cost();
      if ((bytes > room || cost > kMostLaunchCost) && !chosen.empty()) break;
      chosen.push_back(std::move(*candidate));
    }
    if (!take_memory(chosen)) return;
    // From the back, so that the places of the others hold.
    for (std::size_t lane = chosen.size(); lane-- > 0;) {
      Candidate& candidate = chosen[lane];
      const Entrant& entrant =
          running_.emplace_back(Entrant{waiting_.pop(candidate.place), std::move(candidate.run)});
      entrant.run->start(std::make_unique<FusedExecutor>(wave_, lane, entrant.trial->model,
                                                         std::move(candidate.plans)),
                         false);
    }
  }

  // Shrinks the wave until it fits. Returns whether any of it is left.
  bool take_memory(std::vector<Candidate>& chosen) {
    for (bool last_resort = false;;) {
      std::vector<const FusedPlans*> plans;
      plans.reserve(chosen.size());
      for (const Candidate& candidate : chosen) plans.push_back(&candidate.plans);
      try {
        wave_ = std::make_shared<Wave>(*device_, plans, "many models");
        return true;
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::out_of_memory) throw;
        // On the general path it ends the same, and may split its batches.
        if (chosen.size() == 1 && chosen[0].plans.is_batched()) {
          start_plain(chosen[0].place);
          return false;
        }
        if (last_resort) {
          Entrant entrant{waiting_.pop(chosen[0].place), nullptr};
          fail(*entrant.trial, error);
          end(entrant);
          return false;
        }
      }
      last_resort = chosen.size() == 1;
      if (last_resort) waiting_.store->clear();
      chosen.erase(chosen.begin() + ceil_div(length(chosen), 2), chosen.end());
    }
  }

  // The lanes of a wave shuffle and queue their batches side by side.
  void run_round() {
    std::vector<char> goes_on(running_.size());
    const bool needs_caller = std::any_of(running_.begin(), running_.end(), [](const Entrant& one) {
      return one.run->needs_caller();
    });
    parallel_for(wave_ && !needs_caller ? threads_ : 1, length(running_),
                 [&](Index i) { goes_on.data()[i] = running_.data()[i].run->advance() ? 1 : 0; });
    std::vector<Entrant> ended;
    std::vector<Entrant> remaining;
    for (std::size_t i = 0; i < running_.size(); ++i) {
      progress_ += running_[i].run->take_progress();
      (goes_on[i] != 0 ? remaining : ended).push_back(std::move(running_[i]));
    }
    running_ = std::move(remaining);
    for (Entrant& entrant : ended) end(entrant);
    if (lost_) throw Error(*lost_);
    if (running_.empty()) wave_.reset();
    if (wave_) wave_->launch();
  }

  void end(Entrant& entrant) {
    const std::optional<Error>& error = entrant.trial->error;
    if (error && error->kind() == ErrorKind::device && !lost_) lost_ = error;
    if (!entrant.run) ++progress_;
    entrant.run.reset();
    ended_.push_back(std::move(entrant.trial));
  }

  std::unique_ptr<Device> device_;
  int threads_;
  std::chrono::milliseconds turn_;
  TrialQueue waiting_;
  std::shared_ptr<Wave> wave_;  // null for trials on the general path
  std::vector<Entrant> running_;
  Trials ended_;
  std::optional<Error> lost_;  // the device's first failure
  double progress_ = 0;
};

}  // namespace

std::unique_ptr<Fleet> make_wave_fleet(std::unique_ptr<Device> device, int threads,
                                       std::chrono::milliseconds turn) {
  return std::make_unique<WaveFleet>(std::move(device), threads, turn);
}

}  // namespace minnow
