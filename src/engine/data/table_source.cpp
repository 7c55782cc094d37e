#include "data/table_source.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "data/batch_order.h"

namespace minnow {
namespace {

std::vector<Index> widths_of(const Tables& tables, Index least_rows) {
  std::vector<Index> widths;
  for (const auto& table : tables) {
    if (table->rows() < least_rows || table->width() < 1) reject("The data have too few rows.");
    widths.push_back(table->width());
  }
  return widths;
}

class TableSource final : public BatchSource {
 public:
  TableSource(Device& device, Tables tables, TableOptions options)
      : device_(device),
        tables_(std::move(tables)),
        options_(std::move(options)),
        widths_(widths_of(tables_, Index{1} + *std::max_element(options_.listed_rows.begin(),
                                                                options_.listed_rows.end()))),
        uploader_(device, options_.threads, waiting),
        order_(std::move(options_.listed_rows), options_.batch_size, options_.shuffle_seed),
        copies_(tables_.size()) {}

  [[nodiscard]] Index batches() const override { return order_.batches(); }
  [[nodiscard]] std::vector<Index> batch_sizes() const override { return order_.sizes(); }

  void start(std::uint64_t step, Index steps) override {
    order_.start(step, steps);
    if (options_.shuffle_seed) upload_order();
  }

  Index next() override {
    const std::uint64_t pass = order_.pass();
    const Index rows = order_.next();
    if (options_.shuffle_seed && order_.pass() != pass) upload_order();
    return rows;
  }

  [[nodiscard]] const std::vector<Index>& widths() const override { return widths_; }

  [[nodiscard]] Listing listing() const override {
    return {tables_.data(), copies_.data(), &order_};
  }

  void keep_on_device(bool delivers) override {
    Pool& pool = device_.pool();
    if (delivers) {
      device_order_ =
          pool.allocate_if_room(bytes_of<std::int32_t>(options_.rows), options_.owner, "data");
      if (device_order_.bytes() == 0) return;
      upload_order();
    }
    for (std::size_t i = 0; i < tables_.size(); ++i) {
      copies_[i] = options_.store->keep(tables_[i], pool, uploader_, options_.owner);
    }
  }

  void deliver(const std::vector<Floats>& fields, Index skipped, Index rows) override {
    const Index first = order_.first() + skipped;
    gathers_.clear();
    for (std::size_t i = 0; i < tables_.size(); ++i) {
      if (const Floats copy = copies_[i]) {
        const Indices indices = device_order_.as<std::int32_t>() + first;
        gathers_.emplace_back(op::GatherBatch{copy, indices, fields[i], rows, widths_[i]});
        continue;
      }
      uploader_.send(*tables_[i], order_.rows().data() + first, rows, fields[i]);
    }
    device_.run(gathers_.data(), gathers_.size(), {});
  }

 private:
  void upload_order() {
    if (device_order_.bytes() == 0) return;
    device_.upload(device_order_.as<std::int32_t>(), order_.rows().data(), options_.rows);
  }

  Device& device_;
  Tables tables_;
  TableOptions options_;
  std::vector<Index> widths_;
  Uploader uploader_;
  BatchOrder order_;
  Buffer device_order_;
  std::vector<Floats> copies_;  // null for a table that is streamed
  std::vector<Op> gathers_;
};

class GeneratorSource final : public BatchSource {
 public:
  GeneratorSource(Device& device, std::function<Tables()> produce)
      : produce_(std::move(produce)), uploader_(device, 1, waiting) {}

  [[nodiscard]] Index batches() const override { return 0; }
  [[nodiscard]] std::vector<Index> batch_sizes() const override { return {}; }

  void start(std::uint64_t /*step*/, Index /*steps*/) override { starting_ = true; }

  Index next() override {
    const Stopwatch::Lap lap(waiting);
    tables_ = produce_();
    // An epoch with a set number of steps can end just short of the mark that ends a pass.
    if (std::exchange(starting_, false) && tables_.empty()) tables_ = produce_();
    rows_ = row_sequence(0, tables_.empty() ? 0 : tables_[0]->rows());
    widths_ = widths_of(tables_, length(rows_));
    return length(rows_);
  }

  [[nodiscard]] const std::vector<Index>& widths() const override { return widths_; }

  void deliver(const std::vector<Floats>& fields, Index first, Index rows) override {
    for (std::size_t i = 0; i < tables_.size(); ++i) {
      uploader_.send(*tables_[i], rows_.data() + first, rows, fields[i]);
    }
  }

 private:
  std::function<Tables()> produce_;
  Uploader uploader_;
  Tables tables_;
  std::vector<Index> widths_;
  std::vector<std::int32_t> rows_;
  bool starting_ = false;
};

}  // namespace

std::unique_ptr<BatchSource> make_table_source(Device& device, Tables tables,
                                               TableOptions options) {
  std::vector<std::int32_t>& listed = options.listed_rows;
  if (listed.empty() && options.rows > 0) listed = row_sequence(options.first_row, options.rows);
  options.rows = length(listed);
  if (listed.empty() || *std::min_element(listed.begin(), listed.end()) < 0 ||
      options.batch_size < 1) {
    reject("There are no rows to make a batch of.");
  }
  if (!options.store) options.store = std::make_shared<TableStore>();
  return std::make_unique<TableSource>(device, std::move(tables), std::move(options));
}

std::unique_ptr<BatchSource> make_generator_source(Device& device,
                                                   std::function<Tables()> produce) {
  return std::make_unique<GeneratorSource>(device, std::move(produce));
}

Floats TableStore::keep(const std::shared_ptr<const Table>& table, Pool& pool, Uploader& uploader,
                        const std::string& owner) {
  if (const auto kept = copies_.find(table); kept != copies_.end()) return kept->second.as<float>();
  if (!table->dense()) return {};
  Buffer copy =
      pool.allocate_if_room(bytes_of<float>(table->rows() * table->width()), owner, "data");
  if (copy.bytes() == 0) return {};
  uploader.send(*table, row_sequence(0, table->rows()).data(), table->rows(), copy.as<float>());
  return copies_.emplace(table, std::move(copy)).first->second.as<float>();
}

}  // namespace minnow
