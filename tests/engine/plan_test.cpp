// The layout of scratch memory, and the rewrites that come before it.
#include "cpu/cpu_device.h"
#include "support/checks.h"
#include "support/models.h"
#include "support/tensors.h"

namespace minnow::test {
namespace {

Floats scratch(std::size_t number) {
  return start_of<float>(static_cast<Region>(kRegionCount + number));
}

template <class Kind>
std::vector<Kind> all_of_kind(const Plan& plan) {
  std::vector<Kind> found;
  for (const Op& operation : plan.ops) {
    if (const Kind* match = std::get_if<Kind>(&operation)) found.push_back(*match);
  }
  return found;
}

// Within all element-wise operations.
int uses_of(Function function, const Plan& plan) {
  int count = 0;
  for (const op::Elementwise& o : all_of_kind<op::Elementwise>(plan)) {
    for (int i = 0; i < o.instruction_count; ++i) count += o.code[i].function == function;
  }
  return count;
}

TEST(Layout, KeepsBuffersThatAreAliveTogetherApart) {
  constexpr Index kBuffers = 40;
  constexpr Index kFields = 3;
  for (Key seed = 0; seed < 50; ++seed) {
    Draws draws(seed);
    Plan plan;
    std::vector<std::size_t> bytes;
    std::vector<Index> born, last_read(kBuffers);
    for (Index i = 0; i < kBuffers; ++i) {
      bytes.push_back(4 * (1 + draws.below(200)));
      last_read[i] = born.emplace_back(i < kFields ? 0 : i);
      if (i < kFields) {
        plan.fields.push_back(scratch(i));
        continue;
      }
      const Index a = draws.below(i);
      const Index b = i - 1 - draws.below(3);
      last_read[a] = last_read[b] = i;
      plan.ops.push_back(op::dense_map(Function::add, scratch(a), scratch(b), scratch(i), 1));
    }
    const Index output = draws.below(kBuffers);
    plan.outputs = {scratch(output)};
    last_read[output] = kBuffers;

    plan.scratch_bytes = bytes;
    lay_out_scratch(plan);
    std::vector<Floats> places = plan.fields;
    for (const auto& o : all_of_kind<op::Elementwise>(plan)) places.push_back(o.outputs[0].data);
    ASSERT_EQ(plan.outputs[0].address, places[output].address);
    for (Index i = 0; i < kBuffers; ++i) {
      const std::uint64_t start = offset_of(places[i].address);
      ASSERT_EQ(region_of(places[i].address), static_cast<std::size_t>(Region::workspace));
      ASSERT_EQ(start % 64, 0U);
      ASSERT_LE(start + bytes[i], plan.workspace_bytes);
      for (Index j = 0; j < i; ++j) {
        const std::uint64_t other = offset_of(places[j].address);
        const bool apart = start + bytes[i] <= other || other + bytes[j] <= start;
        ASSERT_TRUE(apart || last_read[j] < born[i]) << seed << ": " << j << " and " << i;
      }
    }
  }
}

Graph chain(int depth, const std::string& activation) {
  GraphBuilder graph{Shape{16}};
  for (int i = 0; i < depth; ++i) graph.dense(graph.last(), 16, activation);
  return graph.finish();
}

TEST(Layout, ReusesMemory) {
  constexpr std::size_t kTensor = bytes_of<float>(64 * 16);
  const Model model = compile(chain(20, "tanh"));
  EXPECT_EQ(make_plan(model, {Mode::predict, 64}).workspace_bytes, 2 * kTensor);
  // Training keeps each layer's output, and little else.
  EXPECT_LE(make_plan(model, {Mode::train, 64}).workspace_bytes, 25 * kTensor);
}

TEST(Layout, RefusesAPlanBeyondItsAddresses) {
  const Model model = compile(chain(20, "tanh"));
  for (const int bits : {34, 40}) {
    error_of(ErrorKind::out_of_memory, [&] { make_plan(model, {Mode::train, Index{1} << bits}); });
  }
}

TEST(Fusion, MovesReluIntoMatmuls) {
  const Plan plan = make_plan(compile(chain(3, "relu")), {Mode::train, 4});
  int rectified = 0;
  int gated = 0;
  for (const op::MatMul& linear : all_of_kind<op::MatMul>(plan)) {
    rectified += linear.relu;
    gated += static_cast<bool>(linear.gate);
  }
  EXPECT_EQ(rectified, 3);
  EXPECT_EQ(gated, 2);
  EXPECT_EQ(uses_of(Function::relu, plan), 0);
  EXPECT_EQ(uses_of(Function::add, plan), 0);
  // The last layer's gradient comes from the loss, not from a matmul.
  EXPECT_EQ(uses_of(Function::heaviside, plan), 1);
}

TEST(Fusion, LeavesAMatmulThatSomethingElseReads) {
  const auto activations = [](const Graph& graph) {
    const Model model{"the model", Network(graph, 0)};
    return all_of_kind<op::Elementwise>(make_plan(model, {Mode::predict, 4})).size();
  };
  GraphBuilder graph{Shape{2}};
  const Index linear = graph.dense(0, 2);
  const Index rectified = graph.add("activation", {linear}, {{"activation", "relu"s}});
  const Index sum = graph.add("add", {linear, rectified});
  EXPECT_EQ(activations(graph.finish({rectified})), 0U);
  EXPECT_EQ(activations(graph.finish({rectified, linear})), 1U);
  EXPECT_EQ(activations(graph.finish({sum})), 1U);
  EXPECT_EQ(activations(chain(1, "leaky_relu")), 1U);
}

TEST(DeadCode, IsRemoved) {
  GraphBuilder graph{Shape{2}};
  graph.dense(0, 5, "tanh");
  const Index frozen = graph.dense(0, 3, "sigmoid");
  graph.freeze(frozen);
  graph.dense(frozen, 3, "softmax");
  const Model model = compile(graph.finish(), {head("sparse_categorical_crossentropy")});
  const Plan training = make_plan(model, {Mode::train, 4});
  // Two forward, and one for the last kernel's gradient.
  EXPECT_EQ(all_of_kind<op::MatMul>(training).size(), 3U);
  EXPECT_EQ(uses_of(Function::sigmoid, training), 1);
  EXPECT_EQ(uses_of(Function::tanh, training), 0);
  // The loss reads the logits.
  EXPECT_EQ(all_of_kind<op::Softmax>(training).size(), 0U);
  EXPECT_EQ(all_of_kind<op::Softmax>(make_plan(model, {Mode::predict, 4})).size(), 1U);
}

TEST(DeadCode, TakesWhatOnlyAGradientWouldRead) {
  GraphBuilder graph{Shape{4, 2}};
  graph.add("max_pooling1d", {graph.dense(0, 2)},
            {{"pool_size", 2.0}, {"strides", 2.0}, {"padding", "valid"s}});
  const Model model = compile(graph.finish());
  EXPECT_FALSE(all_of_kind<op::Pooling>(make_plan(model, {Mode::predict, 4})).at(0).taps);
  EXPECT_TRUE(all_of_kind<op::Pooling>(make_plan(model, {Mode::train, 4})).at(0).taps);
}

TEST(Fusion, MakesAWeightsGradientInItsPlace) {
  const Plan plan = make_plan(compile(chain(3, "tanh")), {Mode::train, 4});
  EXPECT_EQ(uses_of(Function::identity, plan), 0);
}

Plan plan_of(const std::vector<Shape>& samples, const Computation& computation) {
  Tape tape(Mode::predict, 6, 6);
  Tensors inputs;
  for (const Shape& sample : samples) inputs.push_back(tape.field(sample));
  for (const Tensor& y : computation(inputs)) tape.output(data_of(y));
  return std::move(tape).finish();
}

TEST(Fusion, MakesAChainOnePassWithNoMemoryBetween) {
  const Plan plan = plan_of({{4, 8}, {1, 8}, {4, 1}}, [](const Tensors& in) -> Tensors {
    const Tensor z = in[0] * in[1] + 1;
    return {reshape(where(in[2], z * sigmoid(z), -z), {24, 8}) / 3};
  });
  EXPECT_EQ(plan.ops.size(), 1U);
  EXPECT_EQ(plan.workspace_bytes, bytes_of<float>(2 * 192 + 48 + 32));
}

TEST(Fusion, WritesAResultThatALaterOperationReads) {
  const Plan plan = plan_of({{8}}, [](const Tensors& in) -> Tensors {
    const Tensor grown = exp(in[0]);
    const Tensor squared = square(grown);
    return {sum(squared, {1}), grown};
  });
  ASSERT_EQ(plan.ops.size(), 2U);
  EXPECT_EQ(std::get<op::Elementwise>(plan.ops[0]).output_count, 2);
}

TEST(Fusion, ComputesNothingAgainForABroadcastOrATransposition) {
  const auto operations = [](const Computation& computation) {
    return plan_of({{6}, {1}}, computation).ops.size();
  };
  EXPECT_EQ(operations([](const Tensors& in) -> Tensors { return {in[0] * exp(in[1])}; }), 2U);
  EXPECT_EQ(operations([](const Tensors& in) -> Tensors {
              const Tensor y = exp(in[0]);
              return {y + swap_last_axes(y)};
            }),
            2U);
}

TEST(Fusion, CutsAChainThatIsTooLongForOneOperation) {
  const Plan plan = plan_of({{8}}, [](const Tensors& in) -> Tensors {
    Tensor y = in[0];
    for (int i = 0; i < 2 * op::kMaxInstructions + 1; ++i) y = tanh(y);
    return {y};
  });
  EXPECT_EQ(plan.ops.size(), 3U);
}

// Of the steps that an epilogue or a chain can take, in any order.
Tensors random_network(Key seed, const Tensors& inputs) {
  Draws draws(seed);
  Tensors values{inputs[0], inputs[1]};
  for (int i = 0; i < 24; ++i) {
    const Tensor recent = values[values.size() - 1 - draws.below(2)];
    const Tensor any = values[draws.below(length(values))];
    switch (draws.below(9)) {
      case 0: values.push_back(matmul(recent, inputs[1])); break;
      case 1: values.push_back(matmul(any, inputs[0]) + inputs[2]); break;
      case 2: values.push_back(relu(recent)); break;
      case 3: values.push_back(tanh(recent)); break;
      case 4: values.push_back(multiply_no_nan(recent, heaviside(any))); break;
      case 5: values.push_back(recent * inputs[2]); break;
      case 6: values.push_back(swap_last_axes(recent) - any); break;
      case 7: values.push_back(slice(concatenate({recent, any}, 0), 0, 1, 4)); break;
      default: values.push_back(recent + any);
    }
  }
  return {values.back(), values[draws.below(length(values))]};
}

TEST(Rewrites, KeepTheResultsOfRandomNetworksToTheBit) {
  const auto device = make_cpu_device(1, "");
  Draws draws(9);
  const Arrays inputs{{{4, 4}, draws.reals(16)}, {{4, 4}, draws.reals(16)}, {{4}, draws.reals(4)}};
  for (Key seed = 0; seed < 300; ++seed) {
    const auto network = [seed](const Tensors& in) { return random_network(seed, in); };
    const Arrays wanted = compute(*device, inputs, network, /*rewrites=*/false);
    const Arrays got = compute(*device, inputs, network);
    for (const int i : {0, 1}) ASSERT_EQ(got[i].values, wanted[i].values) << seed;
  }
}

}  // namespace
}  // namespace minnow::test
