// Each worker takes one trial from start to end, so that its model stays in that core's cache. They
// go on while the caller makes more trials, and wait for it only to run its callbacks.
#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <system_error>
#include <thread>
#include <utility>

#include "train/fleet.h"
#include "train/trial_queue.h"

namespace minnow {
namespace {

class ThreadFleet final : public Fleet {
 public:
  // Threads that get no trial of their own help with the large operations of the others.
  ThreadFleet(const std::function<std::unique_ptr<Device>(int)>& make_device, int threads,
              Index trials)
      : workers_(static_cast<int>(std::clamp<Index>(trials, 1, threads))),
        threads_each_(threads - workers_ + 1) {
    for (int i = 0; i < workers_; ++i) devices_.push_back(make_device(threads_each_));
    threads_.reserve(devices_.size());
    try {
      for (const auto& device : devices_)
        threads_.emplace_back(&ThreadFleet::work, this, device.get());
    } catch (const std::system_error&) {
      // At the system's limit on threads, those that we have do the work.
      if (threads_.empty()) throw Error(ErrorKind::device, "The system allows no more threads.");
    }
  }
  ~ThreadFleet() override { join(); }

  void add(std::unique_ptr<Trial> trial) override {
    const Lock lock(mutex_);
    waiting_.push(std::move(trial));
    work_to_do_.notify_one();
  }

  bool wants_more() override {
    const Lock lock(mutex_);
    // A worker that waits for the caller comes before a longer queue.
    return waiting_.is_below((errands_.empty() ? kWaitingPerWorker : 1) * workers_);
  }

  Trials collect(bool more_to_come) override {
    Lock lock(mutex_);
    const auto deadline = Clock::now() + kTickInterval;
    const auto has_news = [&] {
      return !errands_.empty() ||
             (more_to_come ? waiting_.is_below(kWaitingPerWorker / 2 * workers_)
                           : waiting_.size() + running_ == 0);
    };
    while (news_.wait_until(lock, deadline, has_news) && !errands_.empty()) {
      run_errand(lock);
      if (Clock::now() >= deadline) break;
    }
    return std::exchange(ended_, {});
  }

  Trials stop() override {
    join();
    return std::exchange(ended_, {});
  }

  double progress() override { return static_cast<double>(millionths_done_) / 1e6; }

 private:
  using Lock = std::unique_lock<std::mutex>;
  static constexpr Index kWaitingPerWorker = 32;

  // What a worker waits for the caller to do.
  struct Errand {
    const std::function<bool()>& call;
    std::optional<bool> result = {};
    std::condition_variable done = {};
  };

  bool ask_caller(const std::function<bool()>& call) {
    Lock lock(mutex_);
    if (stopping_) return false;
    Errand errand{call};
    errands_.push_back(&errand);
    news_.notify_one();
    errand.done.wait(lock, [&] { return errand.result.has_value(); });
    return errand.result.value_or(false);
  }

  // If it throws, the errand is left for join().
  void run_errand(Lock& lock) {
    const Errand& errand = *errands_.front();
    lock.unlock();
    const bool result = errand.call();
    lock.lock();
    end_errand(result);
  }

  void end_errand(bool result) {
    errands_.front()->result = result;
    errands_.front()->done.notify_one();
    errands_.pop_front();
  }

  void join() {
    {
      const Lock lock(mutex_);
      stopping_ = true;
      while (!errands_.empty()) end_errand(false);
    }
    work_to_do_.notify_all();
    for (std::thread& thread : std::exchange(threads_, {})) thread.join();
  }

  // A trial takes all of its memory as it is admitted, so under the lock, no two compete for it.
  void work(Device* device) {
    Lock lock(mutex_);
    while (true) {
      work_to_do_.wait(lock, [this] { return stopping_ || (waiting_.size() > 0 && !crowded_); });
      if (stopping_) return;
      std::optional<Entrant> entrant = waiting_.admit(*device, threads_each_, running_ == 0);
      crowded_ = !entrant;
      if (!entrant) continue;
      ++running_;
      lock.unlock();
      train(entrant->run.get());
      lock.lock();
      entrant->run.reset();
      ended_.push_back(std::move(entrant->trial));
      --running_;
      if (std::exchange(crowded_, false)) work_to_do_.notify_all();
      news_.notify_one();
    }
  }

  void train(TrialRun* run) {
    const auto count = [this](double share) {
      millionths_done_ += static_cast<Index>(share * 1e6);
    };
    if (run == nullptr) return count(1);
    run->on_caller = [this](const std::function<bool()>& call) { return ask_caller(call); };
    while (!stopping_ && run->advance()) count(run->take_progress());
    run->stop();
    count(run->take_progress());
  }

  int workers_;
  int threads_each_;
  std::vector<std::unique_ptr<Device>> devices_;
  TrialQueue waiting_;
  std::deque<Errand*> errands_;
  Trials ended_;
  Index running_ = 0;
  bool crowded_ = false;  // until a trial ends and gives back its memory
  std::atomic<bool> stopping_{false};
  std::atomic<Index> millionths_done_{0};
  std::mutex mutex_;
  std::condition_variable work_to_do_, news_;
  std::vector<std::thread> threads_;
};

}  // namespace

std::unique_ptr<Fleet> make_thread_fleet(
    const std::function<std::unique_ptr<Device>(int threads)>& make_device, int threads,
    Index trials) {
  return std::make_unique<ThreadFleet>(make_device, threads, trials);
}

}  // namespace minnow
