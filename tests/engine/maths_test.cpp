// Activations and losses, over the whole range of a float.
#include <cfloat>
#include <cmath>
#include <numeric>

#include "nn/loss.h"
#include "support/checks.h"
#include "support/draws.h"
#include "support/formulas.h"
#include "support/models.h"
#include "support/tensors.h"

namespace minnow::test {
namespace {

class Maths : public DeviceTest {
 protected:
  Floats given(const Reals& values) {
    const std::vector<float> floats(values.begin(), values.end());
    buffers_.push_back(device_->pool().allocate(bytes_of<float>(length(values)), "a test", "data"));
    device_->upload(buffers_.back().as<float>(), floats.data(), length(floats));
    return buffers_.back().as<float>();
  }

  Reals result_of(const Op& operation, Floats at, Index count) {
    device_->run_one(operation);
    std::vector<float> values(count);
    device_->download(values.data(), at, count);
    return {values.begin(), values.end()};
  }

  Reals activated(const std::string& name, const Reals& x) {
    const Activation activation({{"activation", name}});
    return compute(*device_, {{{length(x)}, x}},
                   [&](const Tensors& in) -> Tensors { return {activation(in[0])}; })[0]
        .values;
  }

  // Each element is a row.
  Reals losses(const std::string& kind, const Reals& x, double target) {
    return loss_of(kind, 0, {{length(x), 1}, x}, {{length(x), 1}, Reals(x.size(), target)})[0]
        .values;
  }

  // The loss of each row, and the gradient of their sum.
  Arrays loss_of(const std::string& kind, double setting, const Array& x, const Array& target) {
    const bool logits = kind == "binary_logits";
    Settings settings{{"from_logits", logits ? 1.0 : 0.0}};
    for (const char* key : {"delta", "quantile", "label_smoothing", "threshold"}) {
      settings.emplace_back(key, setting);
    }
    const Loss loss(of_kind(logits ? "binary_crossentropy" : kind, settings));
    return compute(*device_, {x, target}, [&](const Tensors& in) -> Tensors {
      const Loss::Result result = loss.plan({in[0], in[1]});
      return {result.values, gradient(result.seed, in[0])};
    });
  }

 private:
  std::vector<Buffer> buffers_;
};

const std::string kElementLosses[] = {"mean_squared_error",
                                      "mean_absolute_error",
                                      "mean_absolute_percentage_error",
                                      "huber",
                                      "quantile",
                                      "poisson",
                                      "binary_crossentropy",
                                      "binary_logits",
                                      "binary_accuracy"};

// Allows a few roundings of terms as large as `scale`, or as the result.
void expect_close(const Reals& got, const Reals& wanted, double scale, const std::string& label) {
  ASSERT_EQ(got.size(), wanted.size()) << label;
  for (std::size_t i = 0; i < got.size(); ++i) {
    ASSERT_NEAR(got[i], wanted[i], 2e-6 * (scale + std::abs(wanted[i]))) << label << ", at " << i;
  }
}

// Evenly spread in their logarithm.
Reals sweep(double low, double high, int count) {
  Reals x(count);
  for (int i = 0; i < count; ++i) {
    x[i] = static_cast<float>(low * std::pow(high / low, i / (count - 1.0)));
  }
  return x;
}

Reals both_signs(double high) {
  Reals x = sweep(1e-30, high, 500);
  for (const double value : sweep(0.01, std::min(high, 100.0), 2000)) x.push_back(value);
  for (Index i = length(x); i-- > 0;) x.push_back(-x[i]);
  return x;
}

TEST_P(Maths, ActivationsAreWithinAFewRoundings) {
  for (const std::string& activation : activation_names()) {
    const Reals x = both_signs(activation == "exponential" ? 88 : 1e37);
    const Reals y = activated(activation, x);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double exact = exact_activation(activation, x[i]).value;
      // The normal distribution function has an absolute error, which GELU multiplies by x.
      const double size = std::abs(activation == "gelu" ? x[i] : exact);
      // Where a factor is subnormal, it is flushed.
      const double flushed = activation == "silu" ? 100 * FLT_MIN : FLT_MIN;
      ASSERT_NEAR(y[i], exact, 4 * FLT_EPSILON * size + flushed) << activation << " of " << x[i];
    }
  }
}

TEST_P(Maths, ActivationsHaveKerassDerivativesAtTheirKinksToo) {
  Reals x = Draws(1).reals(200, -5, 5);
  x[2] = 0;
  for (const std::string& name : activation_names()) {
    const Activation activation({{"activation", name}});
    const Arrays got = compute(*device_, {{{length(x)}, x}}, [&](const Tensors& in) -> Tensors {
      return {gradient({activation(in[0])}, in[0])};
    });
    Reals wanted;
    for (const double at : x) wanted.push_back(exact_activation(name, at).slope);
    expect_close(got[0].values, wanted, 1, name);
  }
}

// Fusing it into a matmul's gate must change nothing.
TEST_P(Maths, ReluStopsAnInfiniteGradient) {
  const Arrays got = compute(*device_, {{{2}, {0, 1}}}, [](const Tensors& in) -> Tensors {
    return {gradient({relu(in[0]), INFINITY}, in[0])};
  });
  EXPECT_EQ(got[0].values, (Reals{0, INFINITY}));
}

// A prediction and its target. Now and then they sit where the loss has a special case.
std::pair<double, double> draw_pair(Draws& draws, const std::string& kind, double setting) {
  const bool special = draws.below(8) == 0;
  const double x = draws.real(-2, 2);
  const auto bit = [&draws] { return static_cast<double>(draws.below(2)); };
  if (kind == "mean_absolute_percentage_error") return {x, special ? 0 : draws.real()};
  if (kind == "poisson") return {special ? 0 : draws.real(0.1, 3), draws.below(4)};
  if (kind == "binary_crossentropy") return {special ? bit() : draws.real(0.02, 0.98), bit()};
  if (kind == "binary_logits") return {special ? 64 * x * bit() : x, bit()};
  if (kind == "binary_accuracy") return {special ? setting : draws.real(0, 1), bit()};
  return {x, special ? x : draws.real()};
}

TEST_P(Maths, ElementLossesAndTheirGradientsAreKerass) {
  constexpr double kSetting = 0.25;
  for (const std::string& kind : kElementLosses) {
    for (const Shape& shape : {Shape{37, 1}, Shape{9, 17}, Shape{3, 257}}) {
      Draws draws(shape[0]);
      Array x{shape, {}}, target{shape, {}};
      Reals values(shape[0]), slopes;
      for (Index i = 0; i < shape[0] * shape[1]; ++i) {
        const auto [predicted, wanted] = draw_pair(draws, kind, kSetting);
        const Tangent exact = exact_loss(kind, kSetting, predicted, wanted);
        x.values.push_back(predicted);
        target.values.push_back(wanted);
        values[i / shape[1]] += exact.value / shape[1];
        slopes.push_back(exact.slope / shape[1]);
      }
      const Arrays got = loss_of(kind, kSetting, x, target);
      expect_close(got[0].values, values, 1, kind);
      expect_close(got[1].values, slopes, 1.0 / shape[1], kind + "'s gradient");
    }
  }
}

// A row is scaled to sum to 1, and a share that is then clipped is a constant.
TEST_P(Maths, CrossEntropyOfProbabilitiesIsKerass) {
  constexpr Index kRows = 9;
  constexpr Index kClasses = 5;
  for (const auto& [sparse, smoothing] : {std::pair{true, 0.0}, {false, 0.0}, {false, 0.25}}) {
    Draws draws(2);
    Array x{{kRows, kClasses}, draws.reals(kRows * kClasses, 0.1, 1)};
    const Array target = sparse ? Array{{kRows, 1}, draws.integers(kRows, kClasses)}
                                : Array{x.shape, draws.reals(kRows * kClasses, 0, 0.4)};
    Reals values(kRows), slopes;
    for (Index row = 0; row < kRows; ++row) {
      double* mass = &x.values[row * kClasses];
      if (row % 2 == 1) mass[row % kClasses] = 0;
      const double total = std::accumulate(mass, mass + kClasses, 0.0);
      Reals live(kClasses);
      for (Index j = 0; j < kClasses; ++j) {
        const double given = sparse ? target.values[row] == j : target.values[row * kClasses + j];
        const double label = given * (1 - smoothing) + smoothing / kClasses;
        values[row] -= label * std::log(clip_probability(mass[j] / total));
        live[j] = mass[j] == 0 ? 0 : label;
      }
      for (Index j = 0; j < kClasses; ++j) {
        slopes.push_back(std::accumulate(live.begin(), live.end(), 0.0) / total -
                         (live[j] == 0 ? 0 : live[j] / mass[j]));
      }
    }
    const auto kind = sparse ? "sparse_categorical_crossentropy" : "categorical_crossentropy";
    const Arrays got = loss_of(kind, smoothing, x, target);
    expect_close(got[0].values, values, 1, kind);
    expect_close(got[1].values, slopes, 1, kind);
  }
}

TEST_P(Maths, ExponentialsSaturate) {
  const Reals x{-INFINITY, -1e30, -100, 100, 1e30, INFINITY};
  EXPECT_EQ(activated("exponential", x), (Reals{0, 0, 0, INFINITY, INFINITY, INFINITY}));
  EXPECT_EQ(activated("sigmoid", x), (Reals{0, 0, 0, 1, 1, 1}));
  EXPECT_EQ(activated("tanh", x), (Reals{-1, -1, -1, 1, 1, 1}));
}

// With a huge target, the Poisson loss is all logarithm.
TEST_P(Maths, TheLogarithmIsWithinAFewRoundings) {
  constexpr double kTarget = 0x1p120;
  Reals x = sweep(1e-9, 1e30, 2000);
  for (const double value : sweep(0.5, 2, 2000)) x.push_back(value);
  const Reals y = losses("poisson", x, kTarget);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double exact = std::log(double{static_cast<float>(x[i]) + kFuzz});
    ASSERT_NEAR((x[i] - y[i]) / kTarget, exact, 4 * FLT_EPSILON * std::abs(exact)) << x[i];
  }
  EXPECT_THAT(losses("poisson", {-1, INFINITY}, 1), testing::Each(testing::IsNan()));
  EXPECT_EQ(losses("poisson", {-kFuzz}, 1), Reals{INFINITY});
}

TEST_P(Maths, CrossEntropyOfLogitsKeepsItsPrecisionInBothTails) {
  const Reals x = both_signs(1e37);
  const Reals y = losses("binary_logits", x, 1);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double exact = exact_loss("binary_logits", 0, x[i], 1).value;
    ASSERT_NEAR(y[i], exact, 4 * FLT_EPSILON * exact + FLT_MIN) << x[i];
  }
}

// A NaN that is lost on the way hides a divergence.
TEST_P(Maths, NanPassesThroughActivationsAndLosses) {
  const auto all_nan = testing::Each(testing::IsNan());
  for (const std::string& activation : activation_names()) {
    EXPECT_THAT(activated(activation, {NAN, -NAN}), all_nan) << activation;
  }
  for (const std::string& kind : kElementLosses) {
    if (kind == "binary_accuracy") continue;  // a metric, which never trains
    EXPECT_THAT(losses(kind, {NAN, -NAN}, 1), all_nan) << kind;
    EXPECT_THAT(losses(kind, {0.5}, NAN), all_nan) << kind;
  }
}

TEST_P(Maths, NanPassesThroughRowsAndMatmuls) {
  constexpr Index kColumns = 19;
  const Floats y = given(Reals(kColumns));
  const Floats ones = given(Reals(kColumns, 1));
  for (const Index place : {0, 7, 18}) {
    Reals row(kColumns, 0.5);
    row[place] = NAN;
    const Floats x = given(row);
    const Op operations[] = {op::Softmax{x, y, 1, kColumns},
                             op::CrossEntropy{x, ones, y, 1, kColumns, true},
                             op::CrossEntropy{x, ones, y, 1, kColumns, false},
                             op::MatMul{x, ones, y, 1, 1, kColumns, false, false, {}, true}};
    for (const Index targets : {Index{1}, kColumns}) {
      const auto kind =
          targets == 1 ? "sparse_categorical_crossentropy" : "categorical_crossentropy";
      const Arrays loss = loss_of(kind, 0, {{1, kColumns}, row}, {{1, targets}, Reals(targets, 1)});
      EXPECT_TRUE(std::isnan(loss[0].values[0])) << kind << ", NaN at " << place;
    }
    for (const Op& operation : operations) {
      device_->run_one(op::fill(y, kColumns, 0));
      EXPECT_TRUE(std::isnan(result_of(operation, y, 1)[0]))
          << "operation " << &operation - operations << ", NaN at " << place;
    }
  }
}

TEST_P(Maths, SubnormalsAreFlushedInsideARunAndOnlyThere) {
  const Floats y = given({1});
  EXPECT_EQ(
      result_of(op::dense_map(Function::multiply, given({FLT_MIN}), given({0.5}), y, 1), y, 1),
      Reals{0});
  volatile float tiny = FLT_MIN;
  tiny = tiny / 2;
  EXPECT_EQ(tiny * 2, FLT_MIN);
}

MINNOW_ON_EVERY_DEVICE(Maths);

}  // namespace
}  // namespace minnow::test
