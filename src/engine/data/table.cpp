#include "data/table.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/error.h"

namespace minnow {
namespace {

class DenseTable final : public Table {
 public:
  DenseTable(std::vector<Column> columns, Index rows, bool overlaps)
      : columns_(std::move(columns)), rows_(rows), overlaps_(overlaps) {
    for (const Column& column : columns_) width_ += std::max<Index>(column.levels, 1);
  }

  [[nodiscard]] Index rows() const override { return rows_; }
  [[nodiscard]] Index width() const override { return width_; }
  [[nodiscard]] bool dense() const override { return !overlaps_; }

  // This is a transposition, so it takes only as many rows at once as keep a line each in cache.
  void read(const std::int32_t* rows, Index count, float* out) const override {
    constexpr Index kBlock = 128;
    for (Index first = 0; first < count; first += kBlock) {
      float* to = out + first * width_;
      for (const Column& column : columns_) {
        read_column(column, rows + first, std::min(kBlock, count - first), to);
        to += std::max<Index>(column.levels, 1);
      }
    }
  }

 private:
  void read_column(const Column& column, const std::int32_t* rows, Index count, float* to) const {
    const Index stride = width_;
    const auto convert = [&](const auto* values) {
      for (Index i = 0; i < count; ++i) to[i * stride] = static_cast<float>(values[rows[i]]);
    };
    if (column.doubles != nullptr) return convert(column.doubles);
    if (column.levels == 0) return convert(column.integers);
    for (Index i = 0; i < count; ++i) {
      std::fill_n(to + i * stride, column.levels, 0.0F);
      const Index level = column.integers[rows[i]];
      if (level >= 1 && level <= column.levels) to[i * stride + level - 1] = 1;
    }
  }

  std::vector<Column> columns_;
  Index rows_;
  bool overlaps_;
  Index width_ = 0;
};

class SparseTable final : public Table {
 public:
  explicit SparseTable(const SparseColumns& matrix)
      : width_(matrix.columns),
        starts_(static_cast<std::size_t>(matrix.rows) + 1),
        entries_(static_cast<std::size_t>(matrix.entries)) {
    for (Index i = 0; i < matrix.entries; ++i) ++starts_.data()[matrix.row_numbers[i] + 1];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    std::vector<Index> ends = starts_;
    for (std::int32_t column = 0; column < matrix.columns; ++column) {
      for (Index i = matrix.starts[column]; i < matrix.starts[column + 1]; ++i) {
        const Index place = ends.data()[matrix.row_numbers[i]]++;
        entries_.data()[place] = {column, static_cast<float>(matrix.values[i])};
      }
    }
  }

  [[nodiscard]] Index rows() const override { return length(starts_) - 1; }
  [[nodiscard]] Index width() const override { return width_; }
  [[nodiscard]] bool dense() const override { return false; }

  void read(const std::int32_t* rows, Index count, float* out) const override {
    for (Index i = 0; i < count; ++i, out += width_) {
      std::fill_n(out, width_, 0.0F);
      const Index* start = starts_.data() + rows[i];
      std::for_each(entries_.begin() + start[0], entries_.begin() + start[1],
                    [out](const Entry& entry) { out[entry.column] = entry.value; });
    }
  }

 private:
  struct Entry {
    std::int32_t column;
    float value;
  };

  Index width_;
  std::vector<Index> starts_;
  std::vector<Entry> entries_;
};

}  // namespace

std::vector<std::int32_t> row_sequence(Index first, Index count) {
  std::vector<std::int32_t> numbers(static_cast<std::size_t>(count));
  std::iota(numbers.begin(), numbers.end(), static_cast<std::int32_t>(first));
  return numbers;
}

std::vector<Column> array_columns(Column array, Index rows, const Shape& sample_shape) {
  std::vector<Column> columns{array};
  Index stride = rows;
  for (const Index extent : sample_shape) {
    std::vector<Column> finer;
    finer.reserve(columns.size() * static_cast<std::size_t>(extent));
    for (const Column& column : columns) {
      for (Index i = 0; i < extent; ++i) finer.push_back(column + i * stride);
    }
    columns = std::move(finer);
    stride *= extent;
  }
  return columns;
}

std::shared_ptr<const Table> make_dense_table(std::vector<Column> columns, Index rows) {
  return std::make_shared<DenseTable>(std::move(columns), rows, false);
}

std::shared_ptr<const Table> make_window_table(const std::vector<Column>& series, Index series_rows,
                                               Index steps, Index spacing) {
  const Index rows = series_rows - (steps - 1) * spacing;
  if (steps < 1 || spacing < 1 || rows < 1) reject("The series is shorter than one window.");
  std::vector<Column> columns;
  columns.reserve(static_cast<std::size_t>(element_count({steps, length(series)})));
  for (Index step = 0; step < steps; ++step) {
    for (const Column& column : series) columns.push_back(column + step * spacing);
  }
  return std::make_shared<DenseTable>(std::move(columns), rows, true);
}

std::shared_ptr<const Table> make_sparse_table(const SparseColumns& matrix) {
  const std::int32_t* last = matrix.starts + matrix.columns;
  const bool sound =
      *matrix.starts == 0 && *last == matrix.entries && std::is_sorted(matrix.starts, last + 1) &&
      std::all_of(matrix.row_numbers, matrix.row_numbers + matrix.entries,
                  [&matrix](std::int32_t row) { return row >= 0 && row < matrix.rows; });
  if (!sound) reject("The sparse matrix is malformed.\nCheck it with `validObject()`.");
  return std::make_shared<SparseTable>(matrix);
}

}  // namespace minnow
