// The program layer, views, and what the primitives refuse.
#include "nn/functions.h"
#include "support/checks.h"
#include "support/programs.h"

namespace minnow::test {
namespace {

Graph graph_of(const Shape& sample, const Settings& settings) {
  GraphBuilder graph{sample};
  graph.add("program", {0}, settings);
  return graph.finish();
}

using Programs = DeviceTest;

TEST_P(Programs, HaveSeveralOutputsThatLaterLayersRead) {
  ProgramBuilder halves;
  const Index x = halves.input(0);
  const Index first = halves.sized("slice", {x}, {0, 1, 1}, {{"axis", 1.0}});
  const Index rest = halves.sized("slice", {x}, {1, 2, 1}, {{"axis", 1.0}});
  GraphBuilder builder{Shape{3}};
  builder.add("program", {0}, halves.settings({first, halves.add("negative", {rest})}));
  builder.add("concatenate", {2, 1});
  const Model model = compile(builder.finish({3, 2}), {head(), head()});
  EXPECT_EQ(model.network.output_shapes(), (std::vector<Shape>{{3}, {2}}));
  PlanExecutor executor(*device_, compile(builder.finish({3})));
  EXPECT_EQ(predict(executor, {table_of({1, 2, 3, 4, 5, 6}, 3)}), (Reals{-2, -3, 1, -5, -6, 4}));
}

TEST_P(Programs, SeeTheTrainingFlagAndDrawAnewEachStep) {
  ProgramBuilder noisy;
  const Index x = noisy.input(0);
  const Index noise =
      noisy.add("random_uniform", {noisy.size(x, 0), noisy.size(x, 1)}, {{"by_row", 1.0}});
  const Index y = noisy.add("where", {noisy.add("training", {}), noise, x});
  constexpr Index kWidth = 2000;
  PlanExecutor executor(
      *device_, compile(graph_of({kWidth}, noisy.settings({y})), {head("mean_absolute_error")}));
  const Tables batch{table_of(Reals(kWidth, 3), kWidth), table_of(Reals(kWidth), kWidth)};
  EXPECT_EQ(evaluate(executor, batch)[0].second, 3);
  Trainer trainer(executor, {});
  trainer.fit(*source_of(*device_, batch), nullptr, {0, 2});
  // The standard error is 0.0065.
  EXPECT_NEAR(trainer.history()[0][0].second, 0.5, 0.03);
  EXPECT_NE(trainer.history()[0], trainer.history()[1]);
}

TEST_P(Programs, ReadAMaskAndPassOneOn) {
  ProgramBuilder counting;
  const Index mask = counting.add("mask", {}, {{"index", 0.0}});
  const Index kept = counting.add("sum", {mask}, {{"axes", 1.0}, {"keepdims", 1.0}});
  const Settings settings =
      counting.settings({counting.add("add", {counting.input(0), kept})}, {mask});
  const auto pooled = [&](bool masks) {
    GraphBuilder graph{Shape{3, 1}};
    if (masks) graph.add("masking", {0}, {{"mask_value", 0.0}});
    graph.add("global_average_pooling1d", {graph.add("program", {graph.last()}, settings)});
    PlanExecutor executor(*device_, compile(graph.finish()));
    return predict(executor, {table_of({6, 0, 12}, 3)});
  };
  EXPECT_THAT(pooled(true), Near({9 + 2}));
  EXPECT_THAT(pooled(false), Near({6 + 3}));
}

// More axes than an operation has, none of which adjoin.
TEST_P(Programs, TransposeAnyNumberOfAxes) {
  const Array x{{2, 3, 2, 3, 2, 3}, Draws(1).reals(216)};
  const Config reversal{{"op", "transpose"s}, {"order", Reals{5, 4, 3, 2, 1, 0}}};
  const Arrays got = compute(*device_, {x}, [](const Tensors& in) -> Tensors {
    return {transpose(in[0], {5, 4, 3, 2, 1, 0})};
  });
  EXPECT_EQ(got[0].values, reference_value(reversal, {x}).values);
}

TEST_P(Programs, ShareAGradientAmongTiesAndPassItOverZeros) {
  const Arrays got =
      compute(*device_, {{{3, 3}, {2, 2, 1, 0, 3, 4, 0, 0, 5}}}, [](const Tensors& in) -> Tensors {
        return {gradient({reduce(Reduction::max, in[0], {1})}, in[0]),
                gradient({reduce(Reduction::product, in[0], {1})}, in[0]),
                gradient({maximum(in[0], 2)}, in[0]),
                gradient({stop_gradient(in[0]) * in[0]}, in[0])};
      });
  EXPECT_EQ(got[0].values, (Reals{0.5, 0.5, 0, 0, 0, 1, 0, 0, 1}));
  EXPECT_EQ(got[1].values, (Reals{2, 2, 4, 12, 0, 0, 0, 0, 0}));
  EXPECT_EQ(got[2].values, (Reals{0.5, 0.5, 0, 0, 1, 1, 0, 0, 1}));
  EXPECT_EQ(got[3].values, (Reals{2, 2, 1, 0, 3, 4, 0, 0, 5}));
}

// Two views of one buffer, and even of the same elements, each have their own gradient.
TEST_P(Programs, KeyGradientsByValue) {
  const Arrays got = compute(*device_, {{{2}, {1, 2}}}, [](const Tensors& in) -> Tensors {
    const Tensor same = identity(in[0]);
    const Tensor y = 3 * same + square(in[0]);
    return {gradient({y}, same), gradient({y}, in[0])};
  });
  EXPECT_EQ(got[0].values, (Reals{3, 3}));
  EXPECT_EQ(got[1].values, (Reals{5, 7}));
}

TEST_P(Programs, DifferentiateByAValueAndNotByOthersThatEqualIt) {
  ProgramBuilder p;
  const Index a = p.input(0);
  const Index total = p.add("sum", {a}, {{"axes", 1.0}, {"keepdims", 1.0}});
  const Index by_total = p.add("gradient", {p.add("multiply", {a, total}), total});
  const Index by_input = p.add("gradient", {p.add("multiply", {a, p.input(1)}), a});
  GraphBuilder graph{Shape{1}};
  graph.add("program", {0, 0},
            p.settings({p.add("concatenate", {by_total, by_input}, {{"axis", 1.0}})}));
  PlanExecutor executor(*device_, compile(graph.finish()));
  EXPECT_EQ(predict(executor, {table_of({3})}), (Reals{3, 3}));
}

TEST_P(Programs, HaveExactWholePowersAndSecondDerivativesOfProductsAtZero) {
  const Arrays got = compute(*device_, {{{3}, {0, -7, 3}}}, [](const Tensors& in) -> Tensors {
    const Tensor first = gradient({reduce(Reduction::product, in[0], {0})}, in[0]);
    return {power(in[0], 2), power(in[0], 5), gradient({power(in[0], 3)}, in[0]),
            gradient({first}, in[0])};
  });
  EXPECT_EQ(got[0].values, (Reals{0, 49, 9}));
  EXPECT_EQ(got[1].values, (Reals{0, -16807, 243}));
  EXPECT_EQ(got[2].values, (Reals{0, 147, 27}));
  EXPECT_THAT(got[3].values, Near({-4, 3, -7}));
}

// A step that lowers x times the square of the one weight, with each of its optimizers in turn.
Config step_with_optimizers(const std::vector<double>& optimizers) {
  ProgramBuilder p;
  const Index w = p.weight({1, 1});
  for (const double optimizer : optimizers) {
    const Index slope =
        p.add("gradient", {p.add("multiply", {p.add("square", {w}), p.input(0)}), w});
    p.add("update", {slope}, {{"optimizer", optimizer}, {"weights", 0.0}});
  }
  p.add("update_metric", {w, w}, {{"index", 0.0}});
  const Config metric{{"name", std::string("w")}, {"config", of_kind("mean")}, {"columns", 1.0}};
  return {{"program", p.program({w})},
          {"borrowed", 0.0},
          {"metrics", Config{{"", metric}}},
          {"optimizers", Config{{"", sgd({{"learning_rate", 0.25}})}}}};
}

TEST_P(Programs, AsStepsApplyOptimizersInOrderAndLogWhatFollows) {
  const auto after_step = [&](const std::vector<double>& optimizers) {
    Model model = compile(proportion(), {});
    model.train_step.emplace(step_with_optimizers(optimizers));
    PlanExecutor executor(*device_, std::make_shared<Model>(std::move(model)));
    executor.progress().learning_rate = 0.125;
    set_weights(executor, {8});
    train_step(executor, {table_of({1})});
    EXPECT_EQ(executor.metrics(), (Logs{{"w", weights_of(executor)[0]}}));
    return weights_of(executor)[0];
  };
  EXPECT_EQ(after_step({0}), 6);
  EXPECT_EQ(after_step({1}), 4);
  EXPECT_EQ(after_step({0, 1, 1}), 1.5);
}

TEST_P(Programs, KeepAMetricsTotalsOverAPass) {
  ProgramBuilder sums;
  const Config added = sums.program({sums.add("sum", {sums.input(0)}, {{"axes", 0.0}})});
  ProgramBuilder ratio;
  const auto total = [&ratio](Index i) {
    return ratio.sized("slice", {ratio.input(0)}, {i, 1, 1}, {{"axis", 0.0}});
  };
  const Config result = ratio.program({ratio.add("divide", {total(2), total(0)})});
  HeadSpec spec = head();
  spec.metrics.push_back({"ratio", {{"program", added}, {"result", result}, {"total_count", 3.0}}});
  GraphBuilder graph{Shape{1}};
  graph.dense(0, 3);
  PlanExecutor executor(*device_, compile(graph.finish(), {spec}));
  const Tables data{table_of({0, 0, 0}), table_of({1, 9, -3, 1, 9, -4, 2, 9, 1}, 3)};
  EXPECT_EQ(evaluate(executor, data, 2)[1].second, -1.5);
}

MINNOW_ON_EVERY_DEVICE(Programs);

TEST(Views, CopyNothing) {
  Tape tape(Mode::predict, 4, 4);
  const Tensor x = slice(transpose(tape.field({6, 5}), {2, 0, 1}), 0, 4, 3, -2);
  const Tensor y = broadcast_to(reshape(x, {3, 2, 12, 1}), {7, 3, 2, 12, 2});
  EXPECT_EQ(y.view().strides, (Shape{0, -2, 60, 5, 0}));
  EXPECT_EQ(tape.draft().ops.size(), 0U);
  reshape(x, {72});
  EXPECT_EQ(tape.draft().ops.size(), 1U);
}

TEST(SecondGradients, ThatAreNotKnownAreRefusedAndNeverZero) {
  Tape tape(Mode::predict, 1, 1);
  const Tensor x = tape.field({4, 1});
  const Window window{1, {}, {4, 2, 2, 2}, 1};
  const auto twice = [&](op::PoolMode mode) {
    gradient({gradient({square(pool(x, window, mode, {1, 2, 1}))}, x)}, x);
  };
  twice(op::PoolMode::average);
  EXPECT_THAT(rejection_of([&] { twice(op::PoolMode::max); }),
              HasSubstr("gradient of max pooling"));
}

using Writer = std::function<Index(ProgramBuilder& p, Index x)>;

Graph graph_by(const Writer& write) {
  ProgramBuilder program;
  const Index y = write(program, program.input(0));
  return graph_of({4}, program.settings({y}));
}

Index transposed(ProgramBuilder& p, Index x) {
  return p.add("transpose", {x}, {{"order", Reals{1, 0}}});
}

// Such a batch is never split.
TEST(ProgramRows, AreCoupledIfOneCanAffectAnother) {
  const auto couples = [](const Writer& write) {
    return make_plan(compile(graph_by(write)), {Mode::train, 1}).couples_rows;
  };
  const Writer apart[] = {
      [](auto& p, Index x) { return p.add("softmax", {x}); },
      [](auto& p, Index x) {
        return p.add("scan", {x}, {{"axis", 1.0}, {"reduction", std::string("max")}});
      },
      [](auto& p, Index x) {
        return p.add("matmul", {x, p.weight({4, 2})});
      },
      [](auto& p, Index x) {
        return p.add("divide", {x, p.size(x, 1)});
      },
      [](auto& p, Index x) { return transposed(p, p.add("exp", {transposed(p, x)})); },
      [](auto& p, Index x) {
        return p.add("gather", {p.weight({5}), x}, {{"axis", 0.0}});
      },
      [](auto& p, Index x) {
        return p.add("concatenate", {x, x}, {{"axis", -1.0}});
      },
      [](auto& p, Index x) {
        const Index flat = p.add("reshape", {x, p.add("multiply", {p.size(x, 0), p.number(4)})});
        return p.add("reshape", {flat, p.size(x, 0), p.number(2), p.number(2)});
      },
      [](auto& p, Index x) {
        return p.add("random_uniform", {p.size(x, 0), p.number(1)}, {{"by_row", 1.0}});
      }};
  for (const Writer& write : apart) EXPECT_FALSE(couples(write)) << &write - apart;
  const Writer coupled[] = {
      [](auto& p, Index x) {
        return p.add("multiply", {x, p.add("maximum", {p.size(x, 0), p.number(80)})});
      },
      [](auto& p, Index x) {
        return p.add("scan", {x}, {{"axis", 0.0}, {"reduction", std::string("sum")}});
      },
      [](auto& p, Index x) {
        return p.add("argsort", {x}, {{"axis", 0.0}});
      },
      [](auto& p, Index x) {
        return p.add(
            "add",
            {x, p.add("reshape", {p.add("arange", {p.size(x, 0)}), p.size(x, 0), p.number(1)})});
      },
      [](auto& p, Index x) {
        return p.add("slice", {p.weight({99, 1}), p.number(0), p.size(x, 0), p.number(1)},
                     {{"axis", 0.0}});
      },
      [](auto& p, Index x) {
        const Index picks = p.add("reshape", {x, p.size(x, 0), p.number(4), p.number(1)});
        return p.add("scatter_add", {picks, x, p.size(x, 0)}, {{"axis", 0.0}});
      },
      [](auto& p, Index x) {
        return p.add("subtract", {x, p.add("max", {x}, {{"axes", 0.0}})});
      },
      [](auto& p, Index x) {
        return p.add("divide", {x, p.size(x, 0)});
      },
      [](auto& p, Index x) { return transposed(p, p.add("softmax", {transposed(p, x)})); },
      [](auto& p, Index x) {
        return p.add("matmul", {p.add("matmul", {x, transposed(p, x)}), x});
      },
      [](auto& p, Index x) {
        return transposed(p, p.add("reshape", {x, p.number(4), p.size(x, 0)}));
      },
      [](auto& p, Index x) {
        const Index last = p.add("subtract", {p.size(x, 0), p.number(1)});
        return p.add("slice", {x, last, p.size(x, 0), p.number(-1)}, {{"axis", 0.0}});
      },
      [](auto& p, Index x) {
        return p.add("gather", {x, x}, {{"axis", 0.0}});
      },
      [](auto& p, Index x) {
        return p.add("random_uniform", {p.size(x, 0), p.number(1)});
      }};
  for (const Writer& write : coupled) EXPECT_TRUE(couples(write)) << &write - coupled;
}

Index as_wide_as(ProgramBuilder& p, Index x, Index condition) {
  const Index width = p.add("where", {condition, p.number(4), p.number(1)});
  return p.add("slice", {x, p.number(0), width, p.number(1)}, {{"axis", 1.0}});
}

TEST(ProgramsThatAreMalformed, CannotChangeTheirShapeOnceItHasBeenInferred) {
  const Model model = compile(graph_by([](auto& p, Index x) {
    return as_wide_as(p, x, p.add("less", {p.size(x, 0), p.number(40)}));
  }));
  EXPECT_THAT(rejection_of([&] {
                make_plan(model, {Mode::predict, 90});
              }),
              HasSubstr("depends on the batch"));
}

TEST(ProgramsThatAreMalformed, DoNotMakeCountlessOperations) {
  Tape tape(Mode::predict, 2, 2);
  const Tensor x = tape.field(Shape(21, 2));
  Axes order = all_axes(x);
  std::reverse(order.begin(), order.end());
  EXPECT_THAT(rejection_of([&] { contiguous(transpose(x, order)); }), HasSubstr("too many axes"));
}

// They can come from a file.
TEST(ProgramsThatAreMalformed, AreRejectedWithTheCause) {
  const Settings first{{"axis", 1.0}};
  const std::pair<Writer, std::string> cases[] = {
      {[](auto& p, Index x) { return as_wide_as(p, x, p.add("training", {})); }, "in training"},
      {[](auto& p, Index x) {
         return p.add("add", {x, p.weight({})});
       },
       "no axis"},
      {[](auto& p, Index x) { return p.add("cube", {x}); }, "unknown primitive \"cube\""},
      {[](auto& p, Index x) { return p.add("exp", {x + 1}); }, "missing value"},
      {[](auto& p, Index) { return p.input(1); }, "missing value"},
      {[](auto&, Index x) { return x + 1; }, "missing value"},
      {[](auto& p, Index x) { return p.add("add", {x}); }, "wrong operands"},
      {[](auto& p, Index x) {
         return p.add("add", {x, p.weight({5})});
       },
       "don't broadcast"},
      {[](auto& p, Index x) {
         return p.add("sum", {x}, {{"axes", 2.0}});
       },
       "no such axis"},
      {[](auto& p, Index x) {
         return p.add("sum", {x}, {{"axes", 0.0}, {"keepdims", 1.0}});
       },
       "each sample"},
      {[](auto& p, Index x) {
         return p.add("matmul", {x, transposed(p, x)});
       },
       "each sample"},
      {[](auto& p, Index x) {
         return p.add("matmul", {x, p.weight({3, 3})});
       },
       "suit a matmul"},
      {[](auto& p, Index x) {
         return p.add("transpose", {x}, {{"order", Reals{1, 1}}});
       },
       "axes once"},
      {[](auto& p, Index x) {
         return p.sized("reshape", {x}, {3, 3});
       },
       "can't take the shape"},
      {[](auto& p, Index x) {
         return p.sized("broadcast_to", {x}, {0, kProbeRows[0], 4});
       },
       "shorter than 1"},
      {[](auto& p, Index x) {
         return p.add("reshape", {x, x});
       },
       "not from the data"},
      {[&](auto& p, Index x) {
         return p.sized("slice", {x}, {2, 2, 2}, first);
       },
       "outside an axis"},
      {[&](auto& p, Index x) {
         return p.sized("pad", {x}, {1, 4, 1}, first);
       },
       "outside an axis"},
      {[&](auto& p, Index x) {
         return p.add("concatenate", {x, p.weight({4})}, first);
       },
       "differ"},
      {[&](auto& p, Index) { return p.add("concatenate", {}, first); }, "nothing to concatenate"},
      {[&](auto& p, Index x) {
         return p.sized("scatter_add", {x, p.weight({3})}, {2}, first);
       },
       "don't suit"},
      {[](auto& p, Index) {
         return p.add("constant", {}, {{"values", Reals{1, 2}}});
       },
       "can't have the shape"}};
  for (const auto& [write, cause] : cases) {
    const std::string message = rejection_of([&, write = write] { Network(graph_by(write), 0); });
    EXPECT_THAT(message, testing::AllOf(HasSubstr("Layer 'program_1'"), HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace minnow::test
