// Adds up stretches of wall time.
#pragma once

#include <chrono>

namespace minnow {

using Clock = std::chrono::steady_clock;

class Stopwatch {
 public:
  // Counts the time for which it lives.
  class Lap {
   public:
    explicit Lap(Stopwatch& watch) : watch_(watch) {}
    ~Lap() { watch_.total_ += Clock::now() - start_; }
    Lap(const Lap&) = delete;
    Lap& operator=(const Lap&) = delete;

   private:
    Stopwatch& watch_;
    Clock::time_point start_ = Clock::now();
  };

  [[nodiscard]] double seconds() const { return std::chrono::duration<double>(total_).count(); }

 private:
  Clock::duration total_{};
};

}  // namespace minnow
