// Threads that fill batches before they are needed.
#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "core/random.h"

namespace minnow {

// Only the thread that made it, its owner, may call it.
class Loader {
 public:
  struct Batch {
    std::vector<std::int32_t> rows;
    Key key = 0;
    std::vector<float> values;
    std::vector<std::exception_ptr> failures;  // for each row
  };

  // Writes one row's values. `spare` is the thread's own memory. A worker may give false to leave
  // the row to the owner.
  using Fill = std::function<bool(std::int32_t row, Key key, float* values,
                                  std::vector<char>& spare, bool owner)>;

  // Rows whose fill throws an Error have a failure. Anything else that the owner's fill throws
  // ends take().
  Loader(int workers, Index width, Fill fill);
  ~Loader();
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;

  [[nodiscard]] Index pending() const { return length(orders_); }
  void submit(const std::int32_t* rows, Index count, Key key);
  // The oldest batch, valid until the next take(). The owner fills rows rather than wait.
  Batch& take();
  // Drops what is pending. Then no thread is filling.
  void cancel();

 private:
  struct Order {
    Batch batch;
    Index claimed = 0, filled = 0;
    std::vector<Index> left_to_owner;
  };

  void hire();
  void serve();
  Order* unclaimed();
  void fill_row(Order& order, Index place, std::vector<char>& spare, bool owner,
                std::unique_lock<std::mutex>& lock);

  int wanted_workers_;
  Index width_;
  Fill fill_;
  std::list<Order> orders_, idle_;  // the first that is idle was taken last
  std::vector<char> spare_;
  Index filling_ = 0;
  bool stopping_ = false;
  std::mutex mutex_;
  std::condition_variable submitted_, progressed_;
  std::vector<std::thread> workers_;
};

}  // namespace minnow
