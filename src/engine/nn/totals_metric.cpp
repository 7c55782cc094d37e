// Metrics that are written in R as running totals and a function of those.
#include <numeric>

#include "nn/evaluate.h"
#include "nn/metric.h"

namespace minnow {
namespace {

class TotalsMetric final : public Metric {
 public:
  explicit TotalsMetric(const Config& config)
      : additions_(config.child("program")),
        result_(config.child("result")),
        count_(count_of({config.integer("total_count")})),
        sparse_(config.flag("sparse")) {}

  [[nodiscard]] bool sparse() const override { return sparse_; }
  [[nodiscard]] Index total_count() const override { return 2 * count_; }

  // A histogram with one value in each bin adds them all in one operation.
  void plan(const Comparison& comparison, Doubles totals) const override {
    const auto& [predicted, target, given_weights] = comparison;
    Tape& tape = predicted.tape();
    const Shape rows = with_columns(predicted.shape(), 1);
    const Tensor weights = given_weights ? broadcast_to(given_weights, rows) : tape.full(rows, 1);
    const Tensor added = reshape(
        additions_.only_output(additions_.run_on_batch(tape, {{{target}, {predicted}, {weights}}})),
        {count_});
    if (count_ == 1) return accumulate(added, {}, totals);
    std::vector<double> places(static_cast<std::size_t>(count_));
    std::iota(places.begin(), places.end(), 0);
    const Floats bins = data_of(tape.constant(places, {count_}));
    tape.emit(op::Histogram{bins, data_of(tape.full({count_}, 0)), data_of(added), bins, totals,
                            count_, 1, count_ - 1});
  }

  [[nodiscard]] double result(const double* totals) const override {
    std::vector<double> sums;
    for (Index i = 0; i < count_; ++i) sums.push_back(totals[2 * i]);
    Tape tape(Mode::predict, 1, 1);
    const Tensor value =
        result_.only_output(result_.run(tape, {{{tape.constant(sums, {count_})}}}));
    return evaluate(*make_host_device(), {reshape(value, {1})})[0][0];
  }

 private:
  Program additions_;
  Program result_;
  Index count_;
  bool sparse_;
};

}  // namespace

std::unique_ptr<Metric> make_totals_metric(const Config& config) {
  return std::make_unique<TotalsMetric>(config);
}

}  // namespace minnow
