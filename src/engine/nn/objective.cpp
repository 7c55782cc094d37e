#include "nn/objective.h"

namespace minnow {
namespace {

constexpr Doubles kTotals = start_of<double>(Region::totals);

FaultPtr fault_in(const Tape& tape) {
  return tape.training() ? start_of<Fault>(Region::fault) : FaultPtr{};
}

Tensor terms_of(const Regularizer& regularizer, const Tensor& x) {
  const auto& [l1, l2, program] = regularizer;
  if (program) return program->only_output(program->run(x.tape(), {{{x}}}));
  const Tensor squares = l2 != 0 ? l2 * square(x) : x.tape().full({}, 0);
  return l1 != 0 ? squares + l1 * absolute(x) : squares;
}

[[noreturn]] void reject_metric(const std::string& name, bool sparse_loss, Index units) {
  const auto targets = [](bool sparse) {
    return std::string(sparse ? "class numbers" : "a value for each unit");
  };
  const std::string remedy =
      sparse_loss ? "Use the loss \"categorical_crossentropy\", with a factor or "
                    "`to_categorical()` targets. Or give precision, recall or AUC a `class_id` "
                    "from 0 to " +
                        std::to_string(units - 1) + "."
                  : "Use the metric's form without \"sparse_\".";
  reject("The metric '" + name + "' needs " + targets(!sparse_loss) +
         " as targets, but the loss needs " + targets(sparse_loss) + ".\n" + remedy);
}

// Takes the rows of one class out of `costs`, and returns the mask of those that still count.
Tensor leave_out(double ignored_class, Comparison& costs, const Tensor& mask) {
  const Tensor counts = not_equal(costs.target, ignored_class);
  costs.target = costs.target * counts;
  costs.weights = costs.weights ? costs.weights * counts : counts;
  return mask ? mask * counts : counts;
}

}  // namespace

// Each batch's loss counts once for each of its rows.
Seed plan_penalty(const Penalty& penalty) {
  const Tensor& x = penalty.values;
  const Tensor terms = penalty.regularizer ? terms_of(penalty.regularizer, x) : x;
  accumulate(sum(terms, all_axes(terms)), {}, kTotals,
             penalty.scale * static_cast<double>(x.tape().batch_rows()), fault_in(x.tape()));
  return {terms, penalty.scale};
}

Objective::Objective(const std::vector<HeadSpec>& heads, const std::vector<Shape>& outputs) {
  if (!heads.empty() && heads.size() != outputs.size())
    reject("The model needs one loss for each output.");
  for (std::size_t i = 0; i < heads.size(); ++i) {
    const HeadSpec& spec = heads[i];
    const bool sums =
        spec.loss.has("reduction") &&
        spec.loss.choice<bool>("reduction", {{"sum", true}, {"sum_over_batch_size", false}});
    Head head{spec.loss_name, Loss(spec.loss), sums, spec.loss_weight, claim_totals(2), {}};
    if (spec.loss.has("ignore_class")) head.ignored_class = spec.loss.number("ignore_class");
    for (const MetricSpec& wanted : spec.metrics) {
      const Shape target = head.loss.target_shape(outputs[i]);
      const bool is_usual =
          target == (head.loss.sparse() ? with_columns(outputs[i], 1) : outputs[i]);
      if (!is_usual && !wanted.config.has("program")) {
        reject("The metric '" + wanted.name + "' can't compare targets of shape " +
               to_string(target) + " with an output of shape " + to_string(outputs[i]) +
               ".\nWrite it with `custom_metric()`.");
      }
      auto metric = make_metric(wanted.config, outputs[i].back(), head.loss.sparse());
      if (metric->sparse() != head.loss.sparse()) {
        reject_metric(wanted.name, head.loss.sparse(), outputs[i].back());
      }
      const Index first_total = claim_totals(metric->total_count());
      head.metrics.push_back({wanted.name, std::move(metric), wanted.weighted, first_total});
    }
    logs_penalty_ = logs_penalty_ || spec.loss.flag("logs_penalty");
    heads_.push_back(std::move(head));
  }
}

std::vector<Seed> Objective::plan(Tape& tape, const ForwardPass& pass, bool weighted,
                                  bool weighs_steps) const {
  std::vector<Comparison> comparisons;
  for (std::size_t i = 0; i < heads_.size(); ++i) {
    const auto& [y, mask] = pass.outputs[i];
    comparisons.push_back({y, tape.field(heads_[i].loss.target_shape(sample_of(y.shape()))), mask});
  }
  const auto batch_rows = static_cast<double>(tape.batch_rows());
  std::vector<Seed> seeds;
  for (std::size_t i = 0; i < heads_.size(); ++i) {
    const Head& head = heads_[i];
    const auto& [y, mask] = pass.outputs[i];
    Comparison comparison = comparisons[i];
    if (weighted) {
      const Tensor given =
          tape.field(weighs_steps ? with_columns(sample_of(y.shape()), 1) : Shape(y.rank() - 1, 1));
      comparison.weights = mask ? mask * given : given;
    }
    Comparison costs = comparison;
    const Tensor kept = head.ignored_class ? leave_out(*head.ignored_class, costs, mask) : mask;
    // A mean is over the steps that are kept, which only the device can count.
    if (kept && !head.sums) costs.weights = per_kept_step(costs.weights, kept);
    const Index rows_per_sample = y.lines() / tape.rows();
    const double reduction =
        head.sums || kept ? 1 : 1 / (batch_rows * static_cast<double>(rows_per_sample));
    const Loss::Result loss = head.loss.plan(costs, head.loss_weight * reduction);
    if (head.loss_weight != 0) seeds.push_back(loss.seed);
    accumulate(loss.values, costs.weights, kTotals + head.first_total, reduction * batch_rows,
               fault_in(tape));
    for (const HeadMetric& own : head.metrics) {
      own.metric->plan(own.weighted ? comparison : comparisons[i], kTotals + own.first_total);
    }
  }
  for (const Penalty& penalty : pass.penalties) seeds.push_back(plan_penalty(penalty));
  return seeds;
}

Logs Objective::read(const std::vector<double>& totals, Index rows) const {
  const auto average = [&](Index total) {
    return totals.data()[total] / static_cast<double>(rows);
  };
  Logs logs{{"loss", average(0)}};
  for (const Head& head : heads_) {
    logs[0].second += head.loss_weight * average(head.first_total);
    if (heads_.size() > 1) logs.emplace_back(head.loss_name, average(head.first_total));
  }
  for (const Head& head : heads_) {
    for (const HeadMetric& kept : head.metrics) {
      logs.emplace_back(kept.name, kept.metric->result(totals.data() + kept.first_total));
    }
  }
  if (logs_penalty_) logs.emplace_back(".penalty", average(0));
  return logs;
}

std::vector<std::string> Objective::coarse_metrics(const std::vector<double>& totals) const {
  std::vector<std::string> names;
  for (const Head& head : heads_) {
    for (const HeadMetric& kept : head.metrics) {
      if (kept.metric->is_coarse(totals.data() + kept.first_total)) names.push_back(kept.name);
    }
  }
  return names;
}

}  // namespace minnow
