// Which rows make up each batch. That depends on the step alone, so training resumes exactly.
#pragma once

#include <algorithm>
#include <optional>

#include "core/random.h"

namespace minnow {

class BatchOrder {
 public:
  BatchOrder(std::vector<std::int32_t> rows, Index batch_size, std::optional<Key> shuffle_seed)
      : listed_(std::move(rows)),
        batch_size_(batch_size),
        seed_(shuffle_seed),
        is_sequence_(std::adjacent_find(listed_.begin(), listed_.end(), [](Index a, Index b) {
                       return b != a + 1;
                     }) == listed_.end()) {}

  [[nodiscard]] Index batches() const { return ceil_div(length(listed_), batch_size_); }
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

  // The rows of the whole pass, and the current batch's place among them. They are shuffled only
  // when they are asked for, since a GPU may do that itself.
  [[nodiscard]] const std::vector<std::int32_t>& rows() const {
    if (!key_) return listed_;
    if (shuffled_.empty()) shuffle();
    return shuffled_;
  }
  [[nodiscard]] Index first() const { return std::max<Index>(batch_, 0) * batch_size_; }
  // The step at which the pass began.
  [[nodiscard]] std::uint64_t pass() const { return pass_step_; }

  // The rows before any shuffle, and whether each follows the one before.
  [[nodiscard]] const std::vector<std::int32_t>& listed() const { return listed_; }
  [[nodiscard]] bool is_sequence() const { return is_sequence_; }
  [[nodiscard]] bool shuffles() const { return seed_.has_value(); }
  // Of the pass's shuffle, if it has one.
  [[nodiscard]] const std::optional<Key>& key() const { return key_; }
  // Whether a pass can begin within an epoch.
  [[nodiscard]] bool wraps() const { return wraps_; }

 private:
  [[nodiscard]] Index rows_of(Index batch) const {
    return std::min(batch_size_, length(listed_) - batch * batch_size_);
  }

  void begin_pass(std::uint64_t step) {
    pass_step_ = step;
    if (seed_) key_ = derive_key(*seed_, Purpose::shuffle, step);
    shuffled_.clear();
  }

  void shuffle() const {
    shuffled_.resize(listed_.size());
    random_permutation(key_.value_or(0), shuffled_);
    for (std::int32_t& row : shuffled_) row = listed_.data()[row];
  }

  std::vector<std::int32_t> listed_;
  mutable std::vector<std::int32_t> shuffled_;
  Index batch_size_;
  std::optional<Key> seed_, key_;
  bool is_sequence_;
  std::uint64_t pass_step_ = 0;
  Index batch_ = -1;
  bool wraps_ = false;
};

}  // namespace minnow
