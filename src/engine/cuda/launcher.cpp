#include "cuda/launcher.h"

#include <algorithm>

#include "cuda/bundles.h"
#include "cuda/grids.h"
#include "cuda/quads.h"

namespace minnow::cuda {
namespace {

// About what a thread spends on a term of a sum, on an element-wise function, and on a pixel of the
// affine sampler.
constexpr Index kTapInstructions = 60;
constexpr Index kFunctionInstructions = 120;
constexpr Index kPixelInstructions = 200;

Index taps_of(const Window& w) { return Index{w.down.size} * w.across.size; }

bool overlaps(Floats a, Index a_count, Floats b, Index b_count) {
  return a && b && a.address < (b + b_count).address && b.address < (a + a_count).address;
}

bool sums_columns(const op::Reduce& o, Floats matrix, Index rows, Index columns) {
  return o.reduction == Reduction::sum && o.x == matrix && o.outer == 1 && o.size == rows &&
         o.inner == columns;
}

class Launcher {
 public:
  Launcher(const Queue& queue, const StepSource& step) : queue_(queue), step_(step) {}

  [[nodiscard]] bool has_read_step() const { return has_read_step_; }

  void operator()(const op::Elementwise& o) {
    const StepSource step = o.is_random ? read_step() : StepSource{};
    const Index cost = o.instruction_count * kFunctionInstructions;
    const std::optional<Bundles> bundles =
        o.count() >= queue_.limits.least_bundled_elements ? bundles_of(o) : std::nullopt;
    // Bundles cost less for a chain or a fill. Quads are never cut or batched.
    const bool prefers_quads = (!bundles || (o.instruction_count == 1 && o.input_count > 0)) &&
                               o.count() * cost <= queue_.limits.instructions &&
                               queue_.recording == nullptr;
    if (const std::optional<Quads> quads = prefers_quads ? quads_of(o) : std::nullopt) {
      return run<Kernel::quads>(over_elements(quads->count, kMostQuadFloats), *quads);
    }
    if (!bundles) {
      return run_sliced<Kernel::elementwise>(AtStep<op::Elementwise>{o, step},
                                             {o.count(), 1, cost});
    }
    const Work work{bundles->operation.count(), 1, kBundle * cost};
    for_slices(queue_.limits, work, [&](const Slice& slice) {
      const auto blocks = static_cast<unsigned>(ceil_div(slice.items, kBundleThreads));
      run<Kernel::bundles>({blocks, 1, kBundleThreads, 1, bundle_shared_bytes(o)},
                           {{*bundles, step}, slice}, instructions_in(work, slice));
    });
  }

  // A few long rows would each keep one block busy, and leave the rest idle.
  void operator()(const op::Reduce& o) {
    constexpr Index kLongRow = 8192;
    constexpr Index kAmpleRows = 64;
    const bool by_rows = o.inner == 1 && (o.size <= kLongRow || o.outer >= kAmpleRows);
    if (!by_rows && o.reduction != Reduction::argmax) return reduce_columns({o});
    run<Kernel::reduce_rows>(over_rows(o.outer * o.inner, o.size), o);
  }

  // Threads share a line unless there are enough lines side by side. A launch takes a fixed number
  // of terms for each thread, so it is short, and its sums follow from the shapes.
  void operator()(const op::Scan& o) {
    constexpr Index kAmpleLines = 4096;
    constexpr Index kFewestTerms = 4;
    constexpr Index kMostTerms = 256;
    const Index lines = o.outer * o.inner;
    const bool are_ample = o.inner >= kWarpThreads && lines >= kAmpleLines;
    const Grid grid = over_rows(lines, are_ample ? 1 : ceil_div(o.size, kFewestTerms));
    const Index span = kMostTerms * (are_ample ? 1 : kBlockThreads);
    for (Index first = 0; first < o.size; first += span) {
      run<Kernel::scan>(grid, {o, first, std::min(o.size, first + span)});
    }
  }

  void operator()(const op::Argsort& o) {
    for (int width = kFirstSortedRun;; width *= 2) {
      run_sliced<Kernel::argsort>(SortPass{o, width},
                                  {o.rows * o.columns, 1, kFirstSortedRun * kTapInstructions});
      if (width >= o.columns) return;
    }
  }

  void operator()(const op::Gather& o) {
    const op::Indexing& at = o.indexing;
    run<Kernel::gather>(over_elements(at.outer * at.count * at.inner), o);
  }

  void operator()(const op::ScatterAdd& o) {
    const op::Indexing& at = o.indexing;
    (*this)(op::fill(o.table, at.outer * at.size * at.inner, 0));
    const int buckets = scatter_buckets(at);
    if (buckets == 1 || at.count < kWarpThreads) {
      return run_sliced<Kernel::scatter_add>(
          o, {at.outer * buckets * at.inner, at.count, kTapInstructions});
    }
    const Work work{at.outer * buckets * ceil_div(at.inner, kScatterColumns), at.count,
                    kTapInstructions, kWarpThreads};
    for_slices(queue_.limits, work, [&](const Slice& slice) {
      constexpr unsigned kWarps = 2;
      run<Kernel::scatter_by_warps>({blocks_for(slice.items, kWarps), 1, kWarpThreads, kWarps},
                                    {o, slice}, instructions_in(work, slice));
    });
  }

  void operator()(const op::MatMul& o) { matmul(queue_, o); }

  void operator()(const op::GatherBatch& o) {
    run<Kernel::gather_batch>(over_elements(o.rows * o.columns), {o, {}});
  }

  void operator()(const op::Softmax& o) { run<Kernel::softmax>(over_rows(o.rows, o.columns), o); }

  void operator()(const op::SoftmaxGradient& o) {
    run<Kernel::softmax_gradient>(over_rows(o.rows, o.columns), o);
  }

  void operator()(const op::CrossEntropy& o) {
    run<Kernel::cross_entropy>(over_rows(o.rows, o.columns), o);
  }

  void operator()(const op::CheckFinite& o) {
    run<Kernel::check_finite>(over_elements(o.count), {o, read_step()});
  }

  void operator()(const op::Update& o) {
    run<Kernel::update>(over_elements(o.count), {o, read_step()});
  }

  void operator()(const op::ReadStep& o) {
    run<Kernel::read_step>(over_elements(1), {o, read_step()});
  }

  void operator()(const op::Accumulate& o) {
    for_weighted_runs(
        o.rows, o.weights, o.rows_per_weight, 1, [&](Index first, Index rows, Floats weights) {
          const op::Accumulate part{o.values + first,  weights, o.totals, rows,
                                    o.rows_per_weight, o.scale, o.fault};
          run<Kernel::accumulate>(over_rows(1, rows), {part, read_step()}, rows * kTapInstructions);
        });
  }

  void operator()(const op::Histogram& o) {
    const Index bins = o.threshold_count + 1;
    for_weighted_runs(o.count, o.weights, o.elements_per_weight, bins,
                      [&](Index first, Index count, Floats weights) {
                        run<Kernel::histogram>(
                            over_rows(bins, count),
                            {o.predicted + first, o.target + first, weights, o.thresholds, o.counts,
                             count, o.elements_per_weight, o.threshold_count},
                            bins * count * kTapInstructions);
                      });
  }

  void operator()(const op::Convolve& o) {
    if (!convolve_implicitly(queue_, o)) convolve_patches(o);
    if (o.ceiling == HUGE_VALF) return;
    const Index count = o.window.outputs() * o.filters;
    (*this)(op::dense_map(Function::capped_relu, o.y, {}, o.y, count, o.ceiling));
  }

  void convolve_patches(const op::Convolve& o) {
    for_patches(o.window, o.x, o.scratch, [&](const PatchArgs& run_of) {
      unfold(run_of);
      const Index start = run_of.first * o.filters;
      matmul(queue_,
             {run_of.patches, o.kernel, o.y + start, run_of.count, o.filters, o.window.patch(),
              false, false, o.bias, o.relu, advanced(o.gate, start)},
             {o.scale, o.shift, advanced(o.addend, start)});
    });
  }

  void operator()(const op::ConvolveTransposed& o) {
    if (convolve_implicitly(queue_, o)) return;
    const Window& w = o.window;
    if (!is_pointwise(w)) (*this)(op::fill(o.y, w.inputs() * w.channels, 0));
    for_patches(w, o.y, o.scratch, [&](const PatchArgs& run_of) {
      (*this)(op::MatMul{o.x + run_of.first * o.filters, o.kernel, run_of.patches, run_of.count,
                         w.patch(), o.filters, false, /*transpose_b=*/true});
      if (is_pointwise(w)) return;
      run_sliced<Kernel::fold>(run_of,
                               {run_of.end() - run_of.start(), taps_of(w), kTapInstructions});
    });
    finish_matmul(queue_, {o.y, w.inputs(), w.channels, o.bias, o.relu, o.gate});
  }

  void operator()(const op::KernelGradient& o) {
    if (convolve_implicitly(queue_, o)) return;
    const Index count = o.window.patch() * o.filters;
    const Scratch rest{o.scratch.at + count, o.scratch.count - count};
    for_patches(o.window, o.inputs, rest, [&](const PatchArgs& run_of) {
      const Floats sum = run_of.first == 0 ? o.kernel : o.scratch.at;
      unfold(run_of);
      (*this)(op::MatMul{run_of.patches, o.outputs + run_of.first * o.filters, sum,
                         o.window.patch(), o.filters, run_of.count, /*transpose_a=*/true});
      if (run_of.first > 0) (*this)(op::dense_map(Function::add, o.kernel, sum, o.kernel, count));
    });
  }

  void operator()(const op::Depthwise& o) {
    const Window& w = o.window;
    run_sliced<Kernel::depthwise>(o, {w.outputs() * w.channels, taps_of(w), kTapInstructions});
  }

  void operator()(const op::DepthwiseTransposed& o) {
    const Window& w = o.window;
    run_sliced<Kernel::depthwise_transposed>(
        o, {w.inputs() * w.channels, taps_of(w), kTapInstructions});
  }

  void operator()(const op::DepthwiseGradient& o) {
    const Window& w = o.window;
    const Index outputs = ceil_div(w.images * w.down.output, o.parts()) * w.across.output;
    run_sliced<Kernel::depthwise_gradient>(o, {o.parts() * w.patch(), outputs, kTapInstructions});
    (*this)(op::Reduce{Reduction::sum, o.scratch.at, o.kernel, 1, o.parts(), w.patch()});
  }

  void operator()(const op::Pooling& o) {
    const Window& w = o.window;
    run_sliced<Kernel::pooling>(o, {w.outputs() * w.channels, taps_of(w), kTapInstructions});
  }

  void operator()(const op::Unpooling& o) {
    const Window& w = o.window;
    const auto overlap = [](const WindowAxis& axis) {
      return std::min<Index>(ceil_div(axis.size, axis.stride), axis.output);
    };
    run_sliced<Kernel::unpooling>(
        o, {w.inputs() * w.channels, overlap(w.down) * overlap(w.across), kTapInstructions});
  }

  void operator()(const op::DrawMaps& o) {
    run<Kernel::draw_maps>(over_elements(o.images), {o, read_step()});
  }

  void operator()(const op::Warp& o) {
    const op::Warping& w = o.warping;
    run<Kernel::warp>(over_elements(w.images * w.height * w.width * w.sampling.channels), o);
  }

  void operator()(const op::WarpGradient& o) {
    const Sampling& sampling = o.warping.sampling;
    const Index planes = o.warping.images * sampling.channels;
    const Index floats = planes * sampling.height * sampling.width;
    const Index pixels = Index{o.warping.height} * o.warping.width;
    if (o.warping.enlarges) {
      const Index near = 9 * pixels / sampling.height / sampling.width;
      return run_sliced<Kernel::enlargement_gradient>(o, {floats, near, kPixelInstructions});
    }
    (*this)(op::fill(o.dx, floats, 0));
    run_sliced<Kernel::warp_gradient>(o, {planes, pixels, kPixelInstructions});
  }

  void operator()(const op::Recur& o) { recur<Kernel::recur>(o); }
  void operator()(const op::RecurGradient& o) { recur<Kernel::recur_gradient>(o); }

  void run_all(const Op* ops, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      if (i + 1 < count && run_together(ops[i], ops[i + 1])) {
        ++i;
      } else {
        std::visit(*this, ops[i]);
      }
    }
  }

 private:
  const StepSource& read_step() {
    has_read_step_ = true;
    return step_;
  }

  // Runs two neighbours in fewer launches, or returns false. The plan expects the first to end
  // before the second starts, so it may have given the place of an operand to the second's result.
  bool run_together(const Op& first, const Op& second) {
    return run_pair<op::GatherBatch, op::GatherBatch>(first, second) ||
           run_pair<op::MatMul, op::Reduce>(first, second) ||
           run_pair<op::Convolve, op::Pooling>(first, second) ||
           run_pair<op::Reduce, op::KernelGradient>(first, second);
  }

  template <class First, class Second>
  bool run_pair(const Op& first, const Op& second) {
    return std::holds_alternative<First>(first) && std::holds_alternative<Second>(second) &&
           run_as_one(std::get<First>(first), std::get<Second>(second));
  }

  // Only the fields of one batch share their indices, and they are all in use at once.
  bool run_as_one(const op::GatherBatch& a, const op::GatherBatch& b) {
    if (!(a.indices == b.indices)) return false;
    const Index cells = std::max(a.rows * a.columns, b.rows * b.columns);
    run<Kernel::gather_batch>(over_elements(cells), {a, b});
    return true;
  }

  // Our own matmul applies the gate itself.
  bool run_as_one(const op::MatMul& gated, const op::Reduce& sum) {
    if (!queue_.uses_blas || !gated.gate || gated.bias || gated.relu ||
        !sums_columns(sum, gated.c, gated.m, gated.n) ||
        overlaps(gated.gate, gated.m * gated.n, sum.y, sum.inner)) {
      return false;
    }
    op::MatMul ungated = gated;
    ungated.gate = {};
    matmul(queue_, ungated);
    reduce_columns({sum, gated.gate});
    return true;
  }

  bool run_as_one(const op::Convolve& o, const op::Pooling& pooling) {
    const Window& w = o.window;
    const Window& pool = pooling.window;
    const auto halves = [](const WindowAxis& axis, const WindowAxis& convolved) {
      return axis.input == convolved.output && axis.halves();
    };
    if (pooling.mode != op::PoolMode::max || !(pooling.x == o.y) || pool.images != w.images ||
        pool.channels != o.filters || !halves(pool.down, w.down) ||
        !halves(pool.across, w.across) || o.ceiling != HUGE_VALF || o.gate || o.addend) {
      return false;
    }
    const std::pair<Floats, Index> operands[] = {{o.x, w.inputs() * w.channels},
                                                 {o.kernel, w.patch() * o.filters},
                                                 {o.bias, o.filters},
                                                 {o.scale, o.filters},
                                                 {o.shift, o.filters}};
    for (const auto& [operand, count] : operands) {
      for (const Floats result : {pooling.y, pooling.taps}) {
        if (overlaps(operand, count, result, pool.outputs() * pool.channels)) return false;
      }
    }
    return convolve_implicitly(queue_, o,
                               {pooling.y, pooling.taps, pool.down.output, pool.across.output});
  }

  // The gradients of a convolution's bias and of its kernel.
  bool run_as_one(const op::Reduce& sum, const op::KernelGradient& o) {
    const Window& w = o.window;
    return sums_columns(sum, o.outputs, w.outputs(), o.filters) &&
           !overlaps(sum.y, o.filters, o.inputs, w.inputs() * w.channels) &&
           convolve_implicitly(queue_, o, sum.y);
  }

  // A block takes one row in one direction. If the kernel is small, it makes its own matmuls and
  // takes many timesteps in a launch. If not, all rows share a matmul at each timestep.
  template <Kernel kKernel, class Operation>
  void recur(const Operation& o) {
    constexpr Index kMostOwnWeights = Index{1} << 16;
    constexpr Index kTermInstructions = 10;
    constexpr Index kCellInstructions = 400;
    const op::Recurrence& net = o.net;
    const bool multiplies = net.units * net.width() <= kMostOwnWeights;
    const unsigned threads = lanes_for(multiplies ? net.width() : net.units);
    const auto run_timesteps = [&](const Slice& slice) {
      run<kKernel>({blocks_for(slice.items, 1), 1, threads, 1}, {o, slice, multiplies});
    };
    if (multiplies) {
      const Index timestep = kTermInstructions * net.width() + kCellInstructions;
      return for_slices(queue_.limits, {net.states(), net.steps, timestep, threads}, run_timesteps);
    }
    const Floats narrow = o.scratch.at + net.narrow_at(0);
    const Floats wide = o.scratch.at + net.wide_at(0);
    op::MatMul terms =
        kKernel == Kernel::recur
            ? op::MatMul{narrow, net.kernels[0], wide, net.rows, net.width(), net.units}
            : op::MatMul{wide,      net.kernels[0], narrow, net.rows,
                         net.units, net.width(),    false,  /*transpose_b=*/true};
    terms.batches = net.directions;
    terms.a_stride = terms.m * terms.k;
    terms.b_stride =
        static_cast<Index>(net.kernels[1].address - net.kernels[0].address) / Index{sizeof(float)};
    for (Index done = 0; done < net.steps; ++done) {
      if (done > 0) matmul(queue_, terms);
      run_timesteps({0, net.states(), done, done + 1, done + 1 == net.steps});
    }
  }

  // Calls body() for runs of outputs whose patches fit in `room`.
  template <class Body>
  static void for_patches(const Window& w, Floats images, Scratch room, const Body& body) {
    if (is_pointwise(w)) return body({w, images, images, 0, w.outputs()});
    const Index most = room.count / w.patch();
    for (Index first = 0; first < w.outputs(); first += most) {
      body({w, images, room.at, first, std::min(most, w.outputs() - first)});
    }
  }

  void unfold(const PatchArgs& run_of) {
    if (is_pointwise(run_of.window)) return;
    run<Kernel::unfold>(over_elements(run_of.count * run_of.window.patch()), run_of);
  }

  template <Kernel kKernel>
  void run(const Grid& grid, const typename ArgumentOf<kKernel>::Type& argument,
           Index instructions = 1) {
    queue_.launch<kKernel>(grid, argument, instructions);
  }

  // With a thread for each item.
  template <Kernel kKernel, class Operation>
  void run_sliced(const Operation& o, const Work& work) {
    for_slices(queue_.limits, work, [&](const Slice& slice) {
      run<kKernel>(over_elements(slice.items), {o, slice}, instructions_in(work, slice));
    });
  }

  // Cuts up a sum that each of `blocks` blocks makes of `count` weighted terms. It calls
  // body(first, count, weights) for runs that take whole weights, or lie within one.
  template <class Body>
  void for_weighted_runs(Index count, Floats weights, Index per_weight, Index blocks,
                         const Body& body) {
    const LaunchLimits& limits = queue_.limits;
    const Index most =
        fitting(std::min(limits.thread_instructions * kBlockThreads, limits.instructions / blocks),
                kTapInstructions, count);
    for (Index first = 0, size = 0; first < count; first += size) {
      size = per_weight <= most ? most / per_weight * per_weight
                                : std::min(most, per_weight - first % per_weight);
      size = count <= most ? count : std::min(size, count - first);
      body(first, size, advanced(weights, first / per_weight));
    }
  }

  // A tall matrix is cut into bands, whose results a second launch reduces.
  void reduce_columns(const ReduceColumnsArgs& whole) {
    constexpr Index kRowsPerThread = 32;
    const op::Reduce& o = whole.operation;
    const Index columns = o.outer * o.inner;
    const unsigned across = o.inner == 1 ? 1 : lanes_for(columns, kWarpThreads);
    const auto grid = [&](Index rows, unsigned bands) {
      return Grid{blocks_for(columns, across), bands, across,
                  lanes_for(rows, kBlockThreads / across)};
    };
    const Index band_rows = kRowsPerThread * (kBlockThreads / across);
    const Index most_bands = std::min(kScratchFloats / 2 / columns, band_rows);
    const unsigned bands = blocks_for(o.size, band_rows, most_bands);
    if (bands <= 1) return run<Kernel::reduce_columns>(grid(o.size, 1), whole);
    ReduceColumnsArgs banded = whole;
    banded.operation.y = queue_.scratch_for(bands * columns);
    run<Kernel::reduce_columns>(grid(o.size, bands), banded);
    run<Kernel::reduce_columns>(grid(bands, 1),
                                {{o.reduction, queue_.scratch, o.y, 1, bands, columns}});
  }

  const Queue& queue_;
  StepSource step_;
  bool has_read_step_ = false;
};

}  // namespace

void launch(const Queue& queue, const Op* ops, std::size_t count, const Step& step) {
  Launcher(queue, {step, {}}).run_all(ops, count);
}

bool launch_for_graph(const Queue& queue, const std::vector<Op>& ops) {
  Launcher launcher(queue, {{}, queue.context.graph_step()});
  launcher.run_all(ops.data(), ops.size());
  return launcher.has_read_step();
}

// Each step places a row for each thread.
void shuffle(const Queue& queue, DevicePtr<Shuffle> shuffles, Index count, Index most_rows) {
  const Work work{count, ceil_div(most_rows, kShuffleThreads), Index{10} * kShuffleThreads,
                  kShuffleThreads};
  for_slices(queue.limits, work, [&](const Slice& slice) {
    queue.launch<Kernel::shuffle>({static_cast<unsigned>(slice.items), 1, kShuffleThreads, 1},
                                  {shuffles, slice});
  });
}

}  // namespace minnow::cuda
