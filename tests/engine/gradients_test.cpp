// The gradients that a training step leaves, against finite differences of its loss.
#include <cmath>
#include <map>

#include "support/checks.h"
#include "support/formulas.h"
#include "support/models.h"
#include "support/programs.h"

namespace minnow::test {
namespace {

constexpr Index kRows = 5;
constexpr double kPadding = 1.25;

Tables random_batch(const Graph& graph, const std::vector<HeadSpec>& heads, bool weighted) {
  Draws draws(3);
  Tables tables;
  for (const Shape& shape : graph.inputs) {
    Reals values = draws.reals(kRows * element_count(shape));
    // Every third step of a sequence is for a mask to find.
    for (Index i = 0; graph.layers[0].kind == "masking" && i < length(values); ++i) {
      if (i / shape.back() % 3 == 1) values[i] = kPadding;
    }
    tables.push_back(table_of(values, element_count(shape)));
  }
  const std::vector<Shape> outputs = Network(graph, 0).output_shapes();
  for (std::size_t i = 0; i < heads.size(); ++i) {
    const Index classes = outputs[i].back();
    const bool sparse = Loss(heads[i].loss).sparse();
    const Index width = element_count(outputs[i]) / (sparse ? classes : 1);
    const Index count = kRows * width;
    tables.push_back(
        table_of(sparse ? draws.integers(count, classes) : draws.reals(count, 0.2, 1), width));
  }
  for (std::size_t i = 0; weighted && i < heads.size(); ++i) {
    tables.push_back(table_of(draws.reals(kRows, 0, 2)));
  }
  return tables;
}

class Gradients : public DeviceTest {
 protected:
  void check(const Graph& graph, const std::vector<HeadSpec>& heads = {head()},
             bool weighted = false) {
    PlanExecutor executor(*device_, compile(graph, heads));
    randomize_weights(executor);
    const auto source = source_of(*device_, random_batch(graph, heads, weighted));
    source->start(0, 0);
    source->next();
    // The same dropout each time, and a learning rate of zero.
    const auto loss = [&] {
      executor.progress() = {};
      executor.reset_metrics();
      executor.run(Mode::train, *source, kRows);
      return executor.metrics().at(0).second;
    };
    // The second step shows a gradient that adds to what the first has left.
    loss();
    loss();
    std::vector<std::pair<Weight, Reals>> gradients;
    double largest = 0;
    for (const Weight& weight : executor.model().network.weights()) {
      if (!weight.trained) continue;
      gradients.emplace_back(weight, read(executor, weight, Region::gradients));
      for (const double g : gradients.back().second) largest = std::max(largest, std::abs(g));
    }
    ASSERT_GT(largest, 0.01) << "These gradients are too small to check.";
    for (const auto& [weight, gradient] : gradients) {
      for (Index i = 0; i < weight.count; ++i) {
        const double tolerance = 1e-3 * largest;
        ASSERT_NEAR(gradient[i], slope(executor, weight, i, loss, gradient[i], tolerance),
                    tolerance)
            << "element " << i << " of the " << weight.spec.name << " at " << weight.offset;
      }
    }
  }

 private:
  // A long step can cross a kink and a short one drowns in rounding, so this shortens the step
  // until it gives what is `claimed`. A wrong gradient matches at no length.
  static double slope(Executor& executor, const Weight& weight, Index i,
                      const std::function<double()>& loss, double claimed, double tolerance) {
    const Reals values = read(executor, weight);
    const auto loss_at = [&](double shift) {
      Reals shifted = values;
      shifted[i] += shift;
      write(executor, weight, shifted);
      return loss();
    };
    double estimate = NAN;
    for (const double step : {0x1p-7, 0x1p-9, 0x1p-11}) {
      estimate = (loss_at(step) - loss_at(-step)) / (2 * step);
      if (std::abs(estimate - claimed) <= tolerance) break;
    }
    write(executor, weight, values);
    return estimate;
  }
};

struct LayerUse {
  Settings settings;
  int inputs = 1;
  Shape shape = {2, 2};
  int features = 3;
};

LayerUse on_images(const Settings& settings) { return {settings, 1, {4, 3, 2}}; }

LayerUse sliding(const std::string& size_key, double stride, const std::string& padding,
                 Settings settings = {}) {
  settings.insert(settings.end(), {{size_key, Reals{2, 3}},
                                   {"strides", Reals{stride, 1}},
                                   {"padding", padding},
                                   {"filters", 2.0}});
  return on_images(settings);
}

LayerUse on_sequences(const std::string& size_key, const std::string& padding) {
  return {{{size_key, 2.0}, {"strides", 2.0}, {"padding", padding}, {"filters", 2.0}}, 1, {5, 2}};
}

LayerUse recurrent(Settings settings) {
  settings.insert(settings.end(), {{"units", 2.0},
                                   {"activation", "tanh"s},
                                   {"recurrent_activation", "sigmoid"s},
                                   {"recurrent_initializer", Config{}}});
  return {settings, 1, {4, 2}};
}

LayerUse two_ways(const std::string& cell, const std::string& merge, bool sequences) {
  return recurrent({{"cell", cell},
                    {"merge_mode", merge},
                    {"return_sequences", sequences ? 1.0 : 0.0},
                    {"dropout", 0.3}});
}

LayerUse sampling(const std::string& key, const std::string& border) {
  return on_images({{key, Reals{-0.3, 0.4}},
                    {"fill_mode", border},
                    {"fill_value", 1.0},
                    {"interpolation", "bilinear"s}});
}

// tanh(x w) times a second input, with the first one's mask.
LayerUse gated_program() {
  ProgramBuilder program;
  const Index x = program.input(0);
  const Index gate = program.add("tanh", {program.add("matmul", {x, program.weight({3, 3})})});
  const Index y = program.add("multiply", {gate, program.input(1)});
  return {program.settings({y}, {program.add("mask", {}, {{"index", 0.0}})}), 2};
}

// A second input gives a recurrent layer's first states, and its last ones join the output.
LayerUse with_states(const std::string& kind, const Settings& settings) {
  ProgramBuilder program;
  const Index x = program.input(0);
  const Index first = program.add("sum", {program.input(1)}, {{"axes", 1.0}});
  std::vector<Index> inputs{x, first};
  if (kind == "lstm") inputs.push_back(program.add("tanh", {first}));
  const Index states = length(inputs) - 1;
  const Index width = kind == "lstm" ? 8 : (kind == "gru" ? 6 : 2);
  inputs.insert(inputs.end(), {program.weight({2, width}), program.weight({2, width})});
  const Config config = configure(recurrent(settings).settings, {{"kernel_initializer", Config{}}});
  const Index y = program.add(
      "layer", inputs, {{"kind", kind}, {"name", kind}, {"config", config}, {"weight_count", 2.0}});
  Index total = config.flag("return_sequences") ? program.add("sum", {y}, {{"axes", 1.0}}) : y;
  for (Index i = 0; i < states; ++i) {
    const Index last = program.add("last_state", {y, first}, {{"index", 1.0 * i}});
    total = program.add("multiply", {total, program.add("exp", {last})});
  }
  return {program.settings({total}), 2, {4, 2}, 2};
}

// h = tanh(x + h w) at each step, with an output of h x.
LayerUse looping(bool backwards, bool sequences) {
  ProgramBuilder body;
  const Index step = body.input(0);
  const Index fed = body.add("matmul", {body.input(1), body.weight({3, 3})});
  const Index state = body.add("tanh", {body.add("add", {step, fed})});
  const Index output = body.add("multiply", {state, step});
  ProgramBuilder program;
  const Index x = program.input(0);
  const Index mask = program.add("max", {program.add("mask", {x})}, {{"axes", 2.0}});
  const Index first = program.add("sum", {program.input(1)}, {{"axes", 1.0}});
  const Index y = program.add("loop", {x, mask, first, program.weight({3, 3})},
                              {{"program", body.program({output, state})},
                               {"state_count", 1.0},
                               {"weight_count", 1.0},
                               {"go_backwards", backwards ? 1.0 : 0.0},
                               {"return_sequences", sequences ? 1.0 : 0.0}});
  const Index squares = program.add("square", {y});
  const Index total = sequences ? program.add("sum", {squares}, {{"axes", 1.0}}) : squares;
  const Index last = program.add("last_state", {y, first}, {{"index", 0.0}});
  return {program.settings({program.add("add", {total, last})}), 2, {4, 2}};
}

const std::map<std::string, std::vector<LayerUse>>& layer_uses() {
  static const std::vector<LayerUse> affine{
      {}, {{{"scale", 0.0}}}, {{{"center", 0.0}}}, {{{"scale", 0.0}, {"center", 0.0}}}};
  static const std::vector<LayerUse> convolution{
      sliding("kernel_size", 1, "valid", {{"activation", "relu"s}}),
      sliding("kernel_size", 2, "same", {{"use_bias", 0.0}})};
  static const std::vector<LayerUse> pooling{sliding("pool_size", 2, "valid"),
                                             sliding("pool_size", 1, "same")};
  static const std::vector<LayerUse> cell{recurrent({{"use_bias", 0.0}}),
                                          recurrent({{"return_sequences", 1.0},
                                                     {"go_backwards", 1.0},
                                                     {"dropout", 0.3},
                                                     {"recurrent_dropout", 0.3}})};
  static const std::map<std::string, std::vector<LayerUse>> uses{
      {"average_pooling1d", {on_sequences("pool_size", "same")}},
      {"bidirectional",
       {two_ways("lstm", "concat", true), two_ways("gru", "mul", false),
        two_ways("simple_rnn", "ave", true), two_ways("gru", "sum", true)}},
      {"conv1d", {on_sequences("kernel_size", "causal")}},
      {"direction", {{{{"backward", 1.0}}, 1, {2, 2}, 4}}},
      {"embedding",
       {{{{"input_dim", 3.0}, {"output_dim", 2.0}, {"embeddings_initializer", Config{}}}}}},
      {"global_average_pooling1d", {{}}},
      {"global_max_pooling1d", {{}}},
      {"gru", cell},
      {"lstm", cell},
      {"masking", {{{{"mask_value", 0.0}}}}},
      {"max_pooling1d", {on_sequences("pool_size", "valid")}},
      {"simple_rnn", cell},
      {"average_pooling2d", pooling},
      {"conv2d", convolution},
      {"conv2d_transpose", convolution},
      {"depthwise", {convolution[0], convolution[1], on_sequences("kernel_size", "causal")}},
      {"global_average_pooling2d", {on_images({})}},
      {"global_max_pooling2d", {on_images({})}},
      {"max_pooling2d", pooling},
      {"random_flip", {on_images({{"mode", "horizontal_and_vertical"s}})}},
      {"random_rotation", {sampling("factor", "reflect")}},
      {"random_translation", {sampling("height_factor", "constant")}},
      {"random_zoom", {sampling("height_factor", "wrap")}},
      {"rescaling", {{{{"scale", Reals{1, 2, -1}}, {"offset", 0.5}}}}},
      {"up_sampling2d",
       {on_images({{"size", Reals{2, 3}}, {"interpolation", "nearest"s}}),
        on_images({{"size", Reals{2, 1}}, {"interpolation", "bilinear"s}})}},
      {"zero_padding2d", {on_images({{"padding", Reals{1, 0, 0, 2}}})}},
      {"activation", {{{{"activation", "tanh"s}}}}},
      {"add", {{{}, 1}, {{}, 2}, {{}, 3}}},
      {"batch_normalization", affine},
      {"concatenate", {{{}, 2}, {{{"axis", 2.0}}, 3}}},
      {"dense", {{{{"units", 2.0}}}, {{{"units", 2.0}, {"use_bias", 0.0}}}}},
      {"dropout", {{{{"rate", 0.4}}}}},
      {"flatten", {{}}},
      {"layer_normalization", affine},
      {"normalization", {{}, {{{"invert", 1.0}}}, {{{"mean", Reals{1, 2, 3}}, {"variance", 4.0}}}}},
      {"program",
       {gated_program(), with_states("lstm", {{"return_sequences", 1.0}}),
        with_states("gru", {{"go_backwards", 1.0}}), with_states("simple_rnn", {}),
        looping(false, true), looping(true, false)}},
      {"re_lu",
       {{{{"negative_slope", 0.0}, {"threshold", 0.0}}},
        {{{"negative_slope", 0.2}, {"threshold", 0.1}, {"max_value", 0.5}}}}},
      {"reshape", {{{{"target_shape", Reals{3, -1}}}}}},
  };
  return uses;
}

TEST(GradientChecks, CoverEveryKindOfLayer) {
  std::vector<std::string> checked;
  for (const auto& entry : layer_uses()) checked.push_back(entry.first);
  EXPECT_THAT(checked, testing::UnorderedElementsAreArray(layer_kinds()));
}

// The weights before the layer show the gradient of its inputs.
TEST_P(Gradients, OfEveryKindOfLayer) {
  for (const auto& [kind, uses] : layer_uses()) {
    for (std::size_t use = 0; use < uses.size(); ++use) {
      for (const bool masked : {false, true}) {
        const LayerUse& one = uses[use];
        if (masked && one.shape.size() != 2) continue;
        SCOPED_TRACE(kind + " " + std::to_string(use) + (masked ? ", masked" : ""));
        GraphBuilder graph{one.shape};
        const Index x = masked ? graph.add("masking", {0}, {{"mask_value", kPadding}}) : 0;
        std::vector<Index> inputs(one.inputs);
        for (Index& input : inputs) input = kind == "embedding" ? x : graph.dense(x, one.features);
        graph.add(kind, inputs, one.settings);
        check(graph.finish(), {head()}, masked);
      }
    }
  }
}

// Max pooling passes its gradient straight through the ReLU before it.
TEST_P(Gradients, OfReluValuesThatArePooled) {
  for (const bool has_second_reader : {false, true}) {
    GraphBuilder graph{Shape{4, 3, 2}};
    const Index rectified = graph.dense(0, 2, "relu");
    const Index pooled =
        graph.add("max_pooling2d", {rectified}, sliding("pool_size", 1, "same").settings);
    if (has_second_reader) graph.add("add", {pooled, rectified});
    check(graph.finish());
  }
}

// Frozen normalisation and sums move into the convolutions, forwards and backwards.
TEST_P(Gradients, ThroughAFrozenResidualBlock) {
  GraphBuilder graph{Shape{4, 3, 2}};
  const Index x = graph.dense(0, 2);
  const auto convolved = [&](Index from) {
    graph.freeze(graph.add("conv2d", {from}, sliding("kernel_size", 1, "same").settings));
    graph.freeze(graph.add("batch_normalization", {graph.last()}, {{"epsilon", 1.0}}));
    return graph.last();
  };
  const Index y = convolved(graph.add("activation", {convolved(x)}, {{"activation", "relu"s}}));
  graph.add("activation", {graph.add("add", {y, x})}, {{"activation", "relu"s}});
  check(graph.finish());
  const Plan plan = make_plan(compile(graph.finish()), {Mode::predict, kRows});
  const auto* last = std::get_if<op::Convolve>(&plan.ops.back());
  EXPECT_TRUE(last != nullptr && last->scale && last->addend && last->relu);
}

// As in MobileNet.
TEST_P(Gradients, ThroughFrozenConvolutionsWithACappedRelu) {
  GraphBuilder graph{Shape{4, 3, 2}};
  graph.dense(0, 2);
  for (const char* kind : {"conv2d", "depthwise"}) {
    // Wide enough to reach both kinks.
    graph.add("rescaling", {graph.last()}, {{"scale", 6.0}, {"offset", -1.0}});
    graph.freeze(graph.add(kind, {graph.last()}, sliding("kernel_size", 1, "same").settings));
    graph.freeze(graph.add("batch_normalization", {graph.last()}, {{"epsilon", 1.0}}));
    graph.add("re_lu", {graph.last()},
              {{"negative_slope", 0.0}, {"threshold", 0.0}, {"max_value", 2.0}});
  }
  check(graph.finish());
  const Plan plan = make_plan(compile(graph.finish()), {Mode::predict, kRows});
  const auto* last = std::get_if<op::Depthwise>(&plan.ops.back());
  EXPECT_TRUE(last != nullptr && last->scale && last->relu && last->ceiling == 2);
}

TEST_P(Gradients, OfEveryActivation) {
  std::vector<std::string> names{"softmax"};
  names.insert(names.end(), activation_names().begin(), activation_names().end());
  for (const std::string& name : names) {
    SCOPED_TRACE(name);
    GraphBuilder graph{Shape{2}};
    graph.dense(graph.dense(0, 3, name), 2, name);
    check(graph.finish());
  }
}

TEST_P(Gradients, OfEveryLoss) {
  struct Use {
    std::string loss, activation;
    Settings settings = {};
    bool hides_logits = false;
  };
  const Config::Entry logits{"from_logits", 1.0};
  const Config::Entry smoothing{"label_smoothing", 0.2};
  const Use uses[] = {{"mean_squared_error", "linear"},
                      {"mean_squared_error", "sigmoid", {{"reduction", "sum"s}}},
                      {"mean_absolute_error", "linear"},
                      {"mean_absolute_percentage_error", "linear"},
                      {"huber", "linear", {{"delta", 0.5}}},
                      {"quantile", "linear", {{"quantile", 0.8}}},
                      {"poisson", "exponential"},
                      {"binary_crossentropy", "sigmoid"},
                      {"binary_crossentropy", "sigmoid", {smoothing}, true},
                      {"binary_crossentropy", "linear", {logits, smoothing}},
                      {"categorical_crossentropy", "softmax"},
                      {"categorical_crossentropy", "softplus", {smoothing}},
                      {"categorical_crossentropy", "linear", {logits, smoothing}},
                      {"sparse_categorical_crossentropy", "softmax"},
                      {"sparse_categorical_crossentropy", "softmax", {}, true},
                      {"sparse_categorical_crossentropy", "linear", {logits}}};
  for (const Use& use : uses) {
    for (const Shape& input : {Shape{2}, Shape{2, 2}}) {
      for (const bool weighted : {false, true}) {
        SCOPED_TRACE(use.loss + " after " + use.activation + " on " + to_string(input) +
                     (weighted ? ", weighted" : ""));
        GraphBuilder graph{input};
        const Index y = graph.dense(0, 3, use.activation);
        // A copy does not know that it came from logits.
        if (use.hides_logits) graph.add("concatenate", {y});
        check(graph.finish(), {head(use.loss, use.settings)}, weighted);
      }
    }
  }
}

TEST_P(Gradients, OfRegularizers) {
  const Config rates{{"l1", 0.1}, {"l2", 0.2}};
  for (const std::string part : {"kernel", "bias", "gamma", "beta", "activity"}) {
    SCOPED_TRACE(part);
    const Settings settings{{part + "_regularizer", rates}};
    GraphBuilder graph{Shape{2}};
    const Index hidden =
        graph.add("layer_normalization", {graph.dense(0, 3, "relu", settings)}, settings);
    graph.dense(hidden, 2, "softmax", settings);
    check(graph.finish(), {head("sparse_categorical_crossentropy")});
  }
}

TEST_P(Gradients, OfSharedLayers) {
  GraphBuilder graph{Shape{2}, Shape{2}};
  const Index first =
      graph.dense(0, 2, "tanh", {{"kernel_regularizer", Config{{"l1", 0.0}, {"l2", 0.1}}}});
  const Index norm = graph.add("batch_normalization", {graph.reuse(first, {1})});
  graph.add("concatenate", {graph.reuse(first, {norm}), graph.reuse(norm, {first})});
  check(graph.finish());
}

TEST_P(Gradients, OfAValueWithSeveralReaders) {
  GraphBuilder graph{Shape{2}};
  const Index x = graph.dense(0, 3);
  const Index rectified = graph.add("activation", {x}, {{"activation", "relu"s}});
  const Index sum = graph.add("add", {x, x, rectified, graph.dense(rectified, 3, "tanh")});
  graph.add("concatenate", {sum, x, sum});
  check(graph.finish());
}

TEST_P(Gradients, PassThroughFrozenLayers) {
  GraphBuilder graph{Shape{2}};
  graph.freeze(graph.dense(0, 2, "tanh"));
  graph.dense(graph.last(), 3, "tanh");
  graph.freeze(graph.add("batch_normalization", {graph.last()}));
  graph.freeze(graph.dense(graph.last(), 2));
  check(graph.finish());
}

TEST_P(Gradients, OfSeveralWeightedOutputs) {
  GraphBuilder graph{Shape{2}};
  const Index classes = graph.dense(0, 3, "softmax");
  const Index chance = graph.dense(classes, 1, "sigmoid");
  const Index ignored = graph.dense(classes, 2);
  std::vector<HeadSpec> heads{head("sparse_categorical_crossentropy"), head("binary_crossentropy"),
                              head(), head()};
  heads[0].loss_weight = 0.5;
  heads[1].loss_weight = 3;
  heads[3].loss_weight = 0;
  for (const bool weighted : {false, true}) {
    check(graph.finish({classes, chance, chance, ignored}), heads, weighted);
  }
}

// These also show any harm done by fusing operations or by sharing their memory.
TEST_P(Gradients, OfRandomGraphs) {
  for (Key seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    Draws draws(seed);
    GraphBuilder graph{Shape{3}};
    const Index shared = graph.dense(0, 3, "relu");
    const auto any = [&] { return 1 + draws.below(graph.last()); };
    for (int i = 0; i < 8; ++i) {
      switch (draws.below(8)) {
        case 0: graph.dense(any(), 3); break;
        case 1: graph.dense(any(), 3, "relu"); break;
        case 2: graph.add("activation", {any()}, {{"activation", "silu"s}}); break;
        case 3: graph.add("add", {any(), any()}); break;
        case 4: graph.add("dropout", {any()}, {{"rate", 0.25}}); break;
        case 5: graph.add("batch_normalization", {any()}, {{"epsilon", 0.1}}); break;
        case 6: graph.add("layer_normalization", {any()}, {{"epsilon", 0.1}}); break;
        default: graph.reuse(shared, {any()});
      }
    }
    graph.add("concatenate", {graph.last(), any(), any()});
    check(graph.finish());
  }
}

MINNOW_ON_EVERY_DEVICE(Gradients);

}  // namespace
}  // namespace minnow::test
