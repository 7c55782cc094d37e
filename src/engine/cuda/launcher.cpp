#include "cuda/launcher.h"

#include <algorithm>

namespace minnow::cuda {
namespace {

// Enough to fill the largest card several times over. Kernels stride over what is left.
constexpr Index kMostBlocks = 4096;
constexpr Index kScratchFloats = kScratchBytes / sizeof(float);
// The first half of the scratch holds two vectors for this many columns, and the second half holds
// partial sums.
constexpr Index kSlabColumns = kScratchFloats / 4;
constexpr Index kPartialFloats = kScratchFloats / 2;

unsigned blocks_for(Index items, Index per_block, Index most = kMostBlocks) {
  return static_cast<unsigned>(std::min(ceil_div(items, per_block), most));
}

// The least power of two that covers `items`, up to `most`.
unsigned lanes_for(Index items, unsigned most = kBlockThreads) {
  unsigned lanes = 1;
  while (lanes < most && lanes < items) lanes *= 2;
  return lanes;
}

Grid over_elements(Index count, Index most = kMostBlocks) {
  return {blocks_for(count, kBlockThreads, most), 1, lanes_for(count), 1};
}

Grid over_rows(Index rows, Index columns) {
  const unsigned across = lanes_for(columns);
  const unsigned down = lanes_for(rows, kBlockThreads / across);
  return {blocks_for(rows, down), 1, across, down};
}

template <class Operation>
Grid over_rows(const Operation& o) {
  return over_rows(o.rows, o.columns);
}

template <class Operation>
Grid over_cells(const Operation& o) {
  return over_elements(o.rows * o.columns);
}

bool overlaps(Floats a, Index a_count, Floats b, Index b_count) {
  return a.address < (b + b_count).address && b.address < (a + a_count).address;
}

class Launcher {
 public:
  Launcher(Context& context, std::uint64_t scratch, const Step& step)
      : context_(context), scratch_(scratch), step_(step) {}

  void operator()(const op::Fill& o) { run<Kernel::fill>(over_elements(o.count), o); }
  void operator()(const op::Add& o) { run<Kernel::add>(over_elements(o.count), o); }
  void operator()(const op::CopyBlock& o) { run<Kernel::copy_block>(over_cells(o), o); }
  void operator()(const op::Gather& o) { run<Kernel::gather>(over_cells(o), {o, {}}); }
  void operator()(const op::ScaleColumns& o) { run<Kernel::scale_columns>(over_cells(o), o); }
  void operator()(const op::Activate& o) { run<Kernel::activate>(over_elements(o.count), o); }
  void operator()(const op::Softmax& o) { run<Kernel::softmax>(over_rows(o), o); }
  void operator()(const op::SoftmaxGradient& o) { run<Kernel::softmax_gradient>(over_rows(o), o); }
  void operator()(const op::StandardizeRows& o) { run<Kernel::standardize_rows>(over_rows(o), o); }
  void operator()(const op::ClassMatch& o) { run<Kernel::class_match>(over_rows(o), o); }
  void operator()(const op::Tally& o) { run<Kernel::tally>(over_rows(1, o.rows), {o, step_}); }
  void operator()(const op::Guard& o) { run<Kernel::guard>(over_elements(o.count), {o, step_}); }
  void operator()(const op::Update& o) { run<Kernel::update>(over_elements(o.count), {o, step_}); }

  void operator()(const op::MatMul& o) {
    context_.multiply(o, scratch_, kScratchBytes);
    finish({o.c, o.m, o.n, o.bias, o.rectify, o.gate});
  }

  void operator()(const op::ActivateGradient& o) {
    run<Kernel::activate_gradient>(over_elements(o.count), o);
  }

  void operator()(const op::Dropout& o) {
    run<Kernel::dropout>(over_elements(o.count),
                         arguments_of(o, step_.first_row, random_bits(o.key, step_.number)));
  }

  void operator()(const op::ColumnSum& o) {
    sum_columns({o.x, o.factor, {}, o.y, o.rows, o.columns, o.columns, 1});
  }

  void operator()(const op::ColumnMoments& o) {
    const auto rows = static_cast<float>(o.rows);
    sum_columns({o.x, {}, {}, o.mean, o.rows, o.columns, o.columns, rows});
    sum_columns({o.x, {}, o.mean, o.variance, o.rows, o.columns, o.columns, rows});
  }

  void operator()(const op::StandardizeColumns& o) {
    run<Kernel::standardize_columns>(over_cells(o), o);
  }

  void operator()(const op::StandardizeColumnsGradient& o) {
    const Floats mean_dy{scratch_};
    const Floats mean_product = mean_dy + kSlabColumns;
    const auto rows = static_cast<float>(o.rows);
    for (Index first = 0; first < o.columns; first += kSlabColumns) {
      const op::StandardizeColumnsGradient slab{
          o.y + first,  o.dy + first, o.variance + first,
          o.dx + first, o.rows,       std::min(kSlabColumns, o.columns - first),
          o.epsilon};
      sum_columns({slab.dy, {}, {}, mean_dy, o.rows, slab.columns, o.columns, rows});
      sum_columns({slab.dy, slab.y, {}, mean_product, o.rows, slab.columns, o.columns, rows});
      run<Kernel::standardize_columns_gradient>(over_cells(slab),
                                                {slab, o.columns, mean_dy, mean_product});
    }
  }

  void operator()(const op::StandardizeRowsGradient& o) {
    run<Kernel::standardize_rows_gradient>(over_rows(o), o);
  }

  void operator()(const op::ElementLoss& o) {
    run<Kernel::element_loss>(over_rows(o), arguments_of(o));
  }

  void operator()(const op::CrossEntropy& o) {
    const CrossEntropyArgs args = arguments_of(o);
    if (o.from_logits) return run<Kernel::cross_entropy_of_logits>(over_rows(o), args);
    run<Kernel::cross_entropy_of_probabilities>(over_rows(o), args);
  }

  void operator()(const op::TallyBins& o) {
    run<Kernel::tally_bins>(over_rows(o.threshold_count + 1, o.count), o);
  }

  void operator()(const op::Penalty& o) {
    const Index blocks = find_norms(o.x, o.count);
    run<Kernel::penalty>(over_rows(1, blocks), {o, Doubles{scratch_}, blocks});
  }

  void operator()(const op::PenaltyGradient& o) {
    run<Kernel::penalty_gradient>(over_elements(o.count), o);
  }

  void operator()(const op::Clip& o) {
    if (!o.by_norm) return run<Kernel::clip_values>(over_elements(o.count), o);
    const Index blocks = find_norms(o.x, o.count);
    run<Kernel::clip_norm>(over_elements(o.count, kNormBlocks), {o, Doubles{scratch_}, blocks});
  }

  void operator()(const op::MovingAverage& o) {
    run<Kernel::moving_average>(over_elements(o.count), o);
  }

  void operator()(const op::Ramp& o) { run<Kernel::ramp>(over_elements(o.count), o); }

  void operator()(const op::Convolve& o) {
    for_patches(o.window, o.x, o.scratch, [&](const PatchArgs& run_of) {
      unfold(run_of);
      (*this)(op::MatMul{run_of.patches, o.kernel, o.y + run_of.first * o.filters, run_of.count,
                         o.filters, o.window.patch()});
    });
    finish({o.y, o.window.outputs(), o.filters, o.bias, o.rectify, o.gate, o.scale, o.shift,
            o.addend});
  }

  void operator()(const op::ConvolveTransposed& o) {
    const Window& w = o.window;
    if (!is_pointwise(w)) (*this)(op::Fill{o.y, w.inputs() * w.channels, 0});
    for_patches(w, o.y, o.scratch, [&](const PatchArgs& run_of) {
      (*this)(op::MatMul{o.x + run_of.first * o.filters, o.kernel, run_of.patches, run_of.count,
                         w.patch(), o.filters, false, /*transpose_b=*/true});
      const Index floats = run_of.end() - run_of.start();
      if (!is_pointwise(w) && floats > 0) run<Kernel::fold>(over_elements(floats), run_of);
    });
    finish({o.y, w.inputs(), w.channels, o.bias, o.rectify, o.gate});
  }

  void operator()(const op::KernelGradient& o) {
    const Index count = o.window.patch() * o.filters;
    const Scratch rest{o.scratch.at + count, o.scratch.count - count};
    for_patches(o.window, o.inputs, rest, [&](const PatchArgs& run_of) {
      const Floats sum = run_of.first == 0 ? o.kernel : o.scratch.at;
      unfold(run_of);
      (*this)(op::MatMul{run_of.patches, o.outputs + run_of.first * o.filters, sum,
                         o.window.patch(), o.filters, run_of.count, /*transpose_a=*/true});
      if (run_of.first > 0) (*this)(op::Add{o.kernel, sum, o.kernel, count});
    });
  }

  void operator()(const op::Pooling& o) {
    run<Kernel::pooling>(over_elements(o.window.outputs() * o.window.channels), o);
  }

  void operator()(const op::Unpooling& o) {
    run<Kernel::unpooling>(over_elements(o.window.inputs() * o.window.channels), o);
  }

  void operator()(op::DrawMaps o) {
    o.key = random_bits(o.key, step_.number);
    run<Kernel::draw_maps>(over_elements(o.images), {o, step_.first_row});
  }

  void operator()(const op::Warp& o) {
    const op::Warping& w = o.warping;
    run<Kernel::warp>(over_elements(w.images * w.height * w.width * w.sampling.channels), o);
  }

  void operator()(const op::WarpGradient& o) {
    const Sampling& sampling = o.warping.sampling;
    const Index planes = o.warping.images * sampling.channels;
    const Index floats = planes * sampling.height * sampling.width;
    if (o.warping.enlarges) return run<Kernel::enlargement_gradient>(over_elements(floats), o);
    (*this)(op::Fill{o.dx, floats, 0});
    run<Kernel::warp_gradient>(over_elements(planes), o);
  }

  void operator()(const op::FindMask& o) { run<Kernel::find_mask>(over_elements(o.rows), o); }

  void operator()(const op::Broadcast& o) {
    run<Kernel::broadcast>(over_elements(o.extents[0] * o.extents[1] * o.extents[2]), o);
  }

  void operator()(const op::Embed& o) { run<Kernel::embed>(over_elements(o.count * o.width), o); }

  void operator()(const op::EmbedGradient& o) {
    constexpr Index kRowsPerBucket = 64;
    const Index buckets = std::min<Index>(ceil_div(o.table_rows, kRowsPerBucket), 256);
    (*this)(op::Fill{o.table, o.table_rows * o.width, 0});
    run<Kernel::embed_gradient>(over_elements(buckets * o.width), {o, buckets});
  }

  void operator()(const op::Recur& o) { recur<Kernel::recur>(o); }
  void operator()(const op::RecurGradient& o) { recur<Kernel::recur_gradient>(o); }

  // Runs two neighbours in a launch less, or returns false.
  bool run_together(const Op& first, const Op& second) {
    const auto* gather = std::get_if<op::Gather>(&first);
    const auto* other = std::get_if<op::Gather>(&second);
    // Only the fields of one batch share their indices, and they are all in use at once.
    if (gather != nullptr && other != nullptr && other->indices == gather->indices) {
      const Index cells = std::max(gather->rows * gather->columns, other->rows * other->columns);
      run<Kernel::gather>(over_elements(cells), {*gather, *other});
      return true;
    }
    const auto* product = std::get_if<op::MatMul>(&first);
    const auto* sum = std::get_if<op::ColumnSum>(&second);
    if (product == nullptr || sum == nullptr || product->bias || product->rectify ||
        sum->x.address != product->c.address || sum->rows != product->m ||
        sum->columns != product->n || sum->factor) {
      return false;
    }
    // The plan may have given the gate's place to the sum, since it expects one to end first.
    if (product->gate && overlaps(product->gate, product->m * product->n, sum->y, sum->columns)) {
      return false;
    }
    context_.multiply(*product, scratch_, kScratchBytes);
    sum_columns({sum->x, {}, {}, sum->y, sum->rows, sum->columns, sum->columns, 1, product->gate});
    return true;
  }

 private:
  static constexpr Index kNormBlocks = kBlockThreads;

  // A block takes one row in one direction. If the kernel is small, it makes its own products and
  // takes many turns in a launch. If not, all rows share a product from cuBLAS at each turn.
  template <Kernel kKernel, class Operation>
  void recur(const Operation& o) {
    constexpr Index kMostOwnWeights = Index{1} << 16;
    constexpr Index kMostTurns = 256;  // to stay clear of a display's watchdog
    const op::Recurrence& net = o.net;
    const bool multiplies = net.units * net.width() <= kMostOwnWeights;
    const Grid grid{blocks_for(net.states(), 1), 1, lanes_for(multiplies ? net.width() : net.units),
                    1};
    const Index turns = multiplies ? kMostTurns : 1;
    for (Index done = 0; done < net.steps; done += turns) {
      for (int way = 0; !multiplies && done > 0 && way < net.directions; ++way) {
        const Floats narrow = o.scratch.at + net.narrow_at(way * net.rows);
        const Floats wide = o.scratch.at + net.wide_at(way * net.rows);
        (*this)(kKernel == Kernel::recur
                    ? op::MatMul{narrow, net.kernels[way], wide, net.rows, net.width(), net.units}
                    : op::MatMul{wide, net.kernels[way], narrow, net.rows, net.units, net.width(),
                                 false, /*transpose_b=*/true});
      }
      run<kKernel>(grid, {o, done, std::min(turns, net.steps - done), multiplies});
    }
  }

  void finish(const FinishArgs& args) {
    if (!args.bias && !args.rectify && !args.gate && !args.scale && !args.addend) return;
    run<Kernel::finish_product>(over_elements(args.rows * args.columns), args);
  }

  // Then the images are their own patches.
  static bool is_pointwise(const Window& w) {
    return w.patch() == w.channels && !w.pads() && w.outputs() == w.inputs();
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
  void run(const Grid& grid, const typename ArgumentOf<kKernel>::Type& argument) {
    context_.launch<kKernel>(grid, argument);
  }

  // Leaves partial norms in the scratch, and returns how many.
  Index find_norms(Floats x, Index count) {
    const Grid grid = over_elements(count, kNormBlocks);
    run<Kernel::partial_norms>(grid, {x, count, Doubles{scratch_}});
    return grid.blocks_x;
  }

  // A tall matrix is cut into bands, whose sums a second launch adds up.
  void sum_columns(const ColumnSumArgs& whole) {
    constexpr Index kRowsPerThread = 32;
    const unsigned across = lanes_for(whole.columns, kWarpThreads);
    const auto grid = [&](Index rows, unsigned bands) {
      return Grid{blocks_for(whole.columns, across), bands, across,
                  lanes_for(rows, kBlockThreads / across)};
    };
    const Index band_rows = kRowsPerThread * (kBlockThreads / across);
    const Index most_bands = std::min(kPartialFloats / whole.columns, band_rows);
    const unsigned bands = blocks_for(whole.rows, band_rows, most_bands);
    if (bands <= 1) return run<Kernel::sum_columns>(grid(whole.rows, 1), whole);
    ColumnSumArgs banded = whole;
    banded.sums = Floats{scratch_} + 2 * kSlabColumns;
    banded.divisor = 1;
    run<Kernel::sum_columns>(grid(whole.rows, bands), banded);
    run<Kernel::sum_columns>(
        grid(bands, 1),
        {banded.sums, {}, {}, whole.sums, bands, whole.columns, whole.columns, whole.divisor});
  }

  Context& context_;
  std::uint64_t scratch_;
  const Step& step_;
};

}  // namespace

void launch(Context& context, std::uint64_t scratch, const Op* ops, std::size_t count,
            const Step& step) {
  Launcher launcher(context, scratch, step);
  for (std::size_t i = 0; i < count; ++i) {
    if (i + 1 < count && launcher.run_together(ops[i], ops[i + 1])) {
      ++i;
    } else {
      std::visit(launcher, ops[i]);
    }
  }
}

}  // namespace minnow::cuda
