// Which rows make up each batch. That depends on the step alone, so training resumes exactly.
#pragma once

#include <algorithm>
#include <optional>

#include "core/random.h"

namespace minnow {

class BatchOrder {
 public:
  BatchOrder(std::vector<std::int32_t> rows, Index batch_size, std::optional<Key> shuffle_seed)
      : listed_(std::move(rows)), order_(listed_), batch_size_(batch_size), seed_(shuffle_seed) {}

  [[nodiscard]] Index batches() const { return ceil_div(length(order_), batch_size_); }
  [[nodiscard]] std::vector<Index> sizes() const { return {rows_of(0), rows_of(batches() - 1)}; }

  // As BatchSource::start() and next().
  void start(std::uint64_t step, Index steps) {
    wraps_ = steps != 0;
    const bool whole_pass = steps == 0 || steps == batches();
    const std::uint64_t done = whole_pass ? 0 : step % static_cast<std::uint64_t>(batches());
    begin_pass(step - done);
    batch_ = static_cast<Index>(done) - 1;
  }

  Index next() {
    if (++batch_ < batches()) return rows_of(batch_);
    if (!wraps_) return 0;
    begin_pass(pass_step_ + static_cast<std::uint64_t>(batches()));
    batch_ = 0;
    return rows_of(batch_);
  }

  // The rows of the whole pass, and the current batch's place among them.
  [[nodiscard]] const std::vector<std::int32_t>& rows() const { return order_; }
  [[nodiscard]] Index first() const { return std::max<Index>(batch_, 0) * batch_size_; }
  // The step at which the pass began.
  [[nodiscard]] std::uint64_t pass() const { return pass_step_; }

 private:
  [[nodiscard]] Index rows_of(Index batch) const {
    return std::min(batch_size_, length(order_) - batch * batch_size_);
  }

  void begin_pass(std::uint64_t step) {
    pass_step_ = step;
    if (!seed_) return;
    random_permutation(derive_key(*seed_, Purpose::shuffle, step), order_);
    for (std::int32_t& row : order_) row = listed_.data()[row];
  }

  std::vector<std::int32_t> listed_, order_;
  Index batch_size_;
  std::optional<Key> seed_;
  std::uint64_t pass_step_ = 0;
  Index batch_ = -1;
  bool wraps_ = false;
};

}  // namespace minnow
