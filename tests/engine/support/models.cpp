#include "support/models.h"

#include <algorithm>

namespace minnow::test {
namespace {

using namespace std::string_literals;

Settings layer_defaults() {
  Settings defaults{{"activation", "linear"s}, {"use_bias", 1.0}, {"scale", 1.0}, {"center", 1.0},
                    {"momentum", 0.99},        {"epsilon", 1e-3}, {"axis", -1.0}};
  for (const std::string name :
       {"kernel", "bias", "gamma", "beta", "moving_mean", "moving_variance"}) {
    defaults.emplace_back(name + "_initializer", Config{});
  }
  return defaults;
}

class OwnedTable final : public Table {
 public:
  OwnedTable(const Reals& values, Index width)
      : values_(values.begin(), values.end()), width_(width) {}

  [[nodiscard]] Index rows() const override { return length(values_) / width_; }
  [[nodiscard]] Index width() const override { return width_; }
  [[nodiscard]] bool dense() const override { return true; }

  void read(const std::int32_t* rows, Index count, float* out) const override {
    for (Index i = 0; i < count; ++i) {
      std::copy_n(&values_.at(rows[i] * width_), width_, out + i * width_);
    }
  }

 private:
  std::vector<float> values_;
  Index width_;
};

}  // namespace

Config configure(const Settings& settings, const Settings& defaults) {
  Config config;
  for (const Settings* entries : {&settings, &defaults}) {
    for (const auto& [key, value] : *entries) {
      if (!config.has(key)) config.add(key, value);
    }
  }
  return config;
}

Config of_kind(const std::string& kind, const Settings& settings) {
  return configure(settings, {{"kind", kind}});
}

Index GraphBuilder::add(const std::string& kind, std::vector<Index> inputs,
                        const Settings& settings) {
  graph_.nodes.push_back({length(graph_.layers), std::move(inputs)});
  graph_.layers.push_back(
      {kind, kind + "_" + std::to_string(last()), configure(settings, layer_defaults())});
  return last();
}

Index GraphBuilder::dense(Index input, int units, const std::string& activation,
                          Settings settings) {
  settings.emplace_back("units", units);
  settings.emplace_back("activation", activation);
  return add("dense", {input}, settings);
}

Index GraphBuilder::reuse(Index value, std::vector<Index> inputs) {
  graph_.nodes.push_back({layer_of(value), std::move(inputs)});
  return last();
}

Graph GraphBuilder::finish(std::vector<Index> outputs) const {
  Graph graph = graph_;
  graph.outputs = outputs.empty() ? std::vector<Index>{last()} : std::move(outputs);
  return graph;
}

Config sgd(const Settings& settings) {
  return configure(settings, {{"kind", "sgd"s}, {"momentum", 0.0}});
}

Config adam(const Settings& settings) {
  return configure(settings,
                   {{"kind", "adam"s}, {"beta_1", 0.9}, {"beta_2", 0.999}, {"epsilon", 1e-7}});
}

HeadSpec head(const std::string& loss, const Settings& settings) {
  return {loss, configure(settings, {{"kind", loss}, {"label_smoothing", 0.0}})};
}

Model compile(Graph graph, const std::vector<HeadSpec>& heads, const Config& optimizer) {
  Model model{"the model", Network(std::move(graph), 42)};
  model.objective.emplace(heads, model.network.output_shapes());
  model.optimizer.emplace(optimizer);
  return model;
}

Model busy_model(int width) {
  GraphBuilder graph{Shape{width}};
  graph.add("normalization", {0}, {{"mean", 0.1}, {"variance", 0.5}});
  const Index hidden = graph.dense(graph.last(), width, "relu",
                                   {{"kernel_regularizer", Config{{"l1", 1e-4}, {"l2", 1e-4}}}});
  graph.add("batch_normalization", {hidden});
  graph.add("dropout", {graph.last()}, {{"rate", 0.25}});
  graph.add("layer_normalization", {graph.add("add", {graph.last(), hidden})});
  graph.dense(graph.add("concatenate", {graph.last(), 0}), 3, "softmax");
  HeadSpec spec = head("categorical_crossentropy");
  spec.metrics = {
      {"accuracy", of_kind("accuracy")},
      {"auc", of_kind("auc", {{"curve", std::string("ROC")}, {"num_thresholds", 20.0}}), true}};
  return compile(graph.finish(), {spec}, adam({{"global_clipnorm", 1.0}}));
}

Graph proportion() {
  GraphBuilder graph{Shape{1}};
  graph.dense(0, 1, "linear", {{"use_bias", 0.0}});
  return graph.finish();
}

std::shared_ptr<const Table> table_of(const Reals& values, Index width) {
  return std::make_shared<OwnedTable>(values, width);
}

std::unique_ptr<BatchSource> source_of(Device& device, const Tables& tables, Index batch_size) {
  const Index rows = tables[0]->rows();
  return make_table_source(device, tables, {0, rows, batch_size == 0 ? rows : batch_size});
}

Reals read(Executor& executor, const Weight& weight, Region region) {
  std::vector<float> values(weight.count);
  executor.read(weight, region, values.data());
  return {values.begin(), values.end()};
}

void write(Executor& executor, const Weight& weight, const Reals& values) {
  const std::vector<float> floats(values.begin(), values.end());
  executor.write(weight, Region::weights, floats.data());
}

Reals weights_of(Executor& executor) {
  Reals all;
  for (const Weight& weight : executor.model().network.weights()) {
    const Reals values = read(executor, weight);
    all.insert(all.end(), values.begin(), values.end());
  }
  return all;
}

void set_weights(Executor& executor, const Reals& values) {
  auto next = values.begin();
  for (const Weight& weight : executor.model().network.weights()) {
    write(executor, weight, {next, next + weight.count});
    next += weight.count;
  }
}

void randomize_weights(Executor& executor, Key seed) {
  Draws draws(seed);
  for (const Weight& weight : executor.model().network.weights()) {
    const bool positive = !weight.spec.learned || weight.spec.name == "gamma";
    write(executor, weight, draws.reals(weight.count, positive ? 0.5 : -0.8, positive ? 1.5 : 0.8));
  }
}

Reals predict(Executor& executor, const Tables& inputs, Index batch_size) {
  const Index width = element_count(executor.model().network.output_shapes()[0]);
  Reals all;
  Trainer(executor, {})
      .predict(*source_of(executor.device(), inputs, batch_size), 0,
               [&](std::size_t output, const float* values, Index rows) {
                 if (output == 0) all.insert(all.end(), values, values + rows * width);
               });
  return all;
}

Logs evaluate(Executor& executor, const Tables& tables, Index batch_size) {
  return Trainer(executor, {}).evaluate(*source_of(executor.device(), tables, batch_size), 0);
}

void train_step(Executor& executor, const Tables& tables) {
  Trainer(executor, {}).fit(*source_of(executor.device(), tables), nullptr, {});
}

}  // namespace minnow::test
