// Learning rates that depend on the number of updates made.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "nn/optimizer.h"

namespace minnow {
namespace {

constexpr double kPi = 3.141592653589793;

double positive(const Config& config, const std::string& key) {
  const double value = config.number(key);
  if (value <= 0) reject("A schedule's `" + key + "` must be above 0.");
  return value;
}

// Falls from 1 to 0 as `done` goes from 0 to 1.
double half_cosine(double done) { return (1 + std::cos(kPi * done)) / 2; }

// The number of decay periods that have passed.
Schedule periods_of(const Config& config) {
  return [period = positive(config, "decay_steps"), whole = config.flag("staircase")](double step) {
    return whole ? std::floor(step / period) : step / period;
  };
}

Schedule exponential_decay(const Config& config) {
  return
      [start = config.number("initial_learning_rate"), rate = config.number("decay_rate"),
       periods = periods_of(config)](double step) { return start * std::pow(rate, periods(step)); };
}

Schedule inverse_time_decay(const Config& config) {
  return [start = config.number("initial_learning_rate"), rate = config.number("decay_rate"),
          periods = periods_of(config)](double step) { return start / (1 + rate * periods(step)); };
}

Schedule piecewise_constant_decay(const Config& config) {
  const std::vector<double>& boundaries = config.numbers("boundaries");
  const std::vector<double>& values = config.numbers("values");
  if (values.size() != boundaries.size() + 1) {
    reject("A schedule needs one more of `values` than of `boundaries`.");
  }
  return [boundaries, values](double step) {
    std::size_t piece = 0;
    while (piece < boundaries.size() && step > boundaries[piece]) ++piece;
    return values[piece];
  };
}

Schedule polynomial_decay(const Config& config) {
  return [start = config.number("initial_learning_rate"), end = config.number("end_learning_rate"),
          period = positive(config, "decay_steps"), power = config.number("power"),
          cycles = config.flag("cycle")](double step) {
    const double span = cycles ? period * std::max(std::ceil(step / period), 1.0) : period;
    return end + (start - end) * std::pow(1 - std::min(step / span, 1.0), power);
  };
}

Schedule cosine_decay(const Config& config) {
  const double start = config.number("initial_learning_rate");
  const double warmup = config.has("warmup_target") ? config.number("warmup_steps") : 0;
  return [start, warmup, peak = config.number("warmup_target", start),
          period = positive(config, "decay_steps"), floor = config.number("alpha")](double step) {
    if (step < warmup) return start + (peak - start) * step / warmup;
    return peak * (floor + (1 - floor) * half_cosine(std::min((step - warmup) / period, 1.0)));
  };
}

Schedule cosine_decay_restarts(const Config& config) {
  return [start = config.number("initial_learning_rate"),
          period = positive(config, "first_decay_steps"), growth = positive(config, "t_mul"),
          damping = config.number("m_mul"), floor = config.number("alpha")](double step) {
    // Keeps rounding from putting the first step of a period at the end of the one before.
    constexpr double kNudge = 1e-12;
    const double time = step / period;
    double restarts = std::floor(time);
    double done = time - restarts;
    if (growth != 1) {
      restarts = std::floor(std::log1p(time * (growth - 1)) / std::log(growth) + kNudge);
      const double span = std::pow(growth, restarts);
      done = (time - (span - 1) / (growth - 1)) / span;
    }
    return start * (floor + (1 - floor) * std::pow(damping, restarts) * half_cosine(done));
  };
}

// Any schedule: straight lines between `values` at ascending `steps`, and level beyond them.
// Without `steps`, there is a value for each update.
Schedule table_schedule(const Config& config) {
  const std::vector<double>& values = config.numbers("values");
  std::vector<double> steps(values.size());
  std::iota(steps.begin(), steps.end(), 0);
  if (config.has("steps")) steps = config.numbers("steps");
  const auto is_out_of_order = [](double a, double b) { return !(a < b); };
  if (values.empty() || steps.size() != values.size() ||
      std::adjacent_find(steps.begin(), steps.end(), is_out_of_order) != steps.end()) {
    reject("A schedule's table needs a value for each of its ascending `steps`.");
  }
  return [steps, values](double step) {
    const auto next = static_cast<std::size_t>(std::upper_bound(steps.begin(), steps.end(), step) -
                                               steps.begin());
    if (next == 0 || next == steps.size()) return next == 0 ? values.front() : values.back();
    const double done = (step - steps[next - 1]) / (steps[next] - steps[next - 1]);
    return values[next - 1] + done * (values[next] - values[next - 1]);
  };
}

// A program of single numbers, run in double precision. Its input is the number of updates.
Schedule program_schedule(const Config& config) {
  struct Term {
    Function function;
    std::vector<Index> operands;
    std::optional<double> constant;  // the input has neither this nor operands
  };
  std::vector<Term> terms;
  const Config& program = config.child("program");
  for (const Config* instruction : program.list("instructions")) {
    const std::string& name = instruction->text("op");
    Term term{Function::identity, inputs_of(*instruction), {}};
    for (const Index operand : term.operands) numbered(terms, operand);
    const auto* info = std::find_if(std::begin(kFunctions), std::end(kFunctions),
                                    [&name](const FunctionInfo& row) { return name == row.name; });
    if (info != std::end(kFunctions) && info->arity > 0 && info->arity == length(term.operands)) {
      term.function = info->function;
    } else if (name == "constant" && instruction->numbers("values").size() == 1) {
      term.constant = instruction->number("values");
    } else if (name != "input" || !term.operands.empty()) {
      reject("A schedule can only use element-wise functions of single numbers, and not \"" + name +
             "\".");
    }
    terms.push_back(std::move(term));
  }
  const Index output = program.integer("outputs");
  numbered(terms, output);
  return [terms, output](double step) {
    std::vector<double> values;
    values.reserve(terms.size());
    for (const auto& [function, operands, constant] : terms) {
      double x[3] = {constant.value_or(step)};
      for (std::size_t i = 0; !constant && i < operands.size(); ++i)
        x[i] = numbered(values, operands[i]);
      values.push_back(exact_value(function, x[0], x[1], x[2]));
    }
    return numbered(values, output);
  };
}

}  // namespace

Schedule make_schedule(const Config& config) {
  return config.choice<Schedule (*)(const Config&)>(
      "kind", {{"exponential_decay", exponential_decay},
               {"inverse_time_decay", inverse_time_decay},
               {"piecewise_constant_decay", piecewise_constant_decay},
               {"polynomial_decay", polynomial_decay},
               {"cosine_decay", cosine_decay},
               {"cosine_decay_restarts", cosine_decay_restarts},
               {"table", table_schedule},
               {"program", program_schedule}})(config);
}

}  // namespace minnow
