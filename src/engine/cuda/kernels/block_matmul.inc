// The matmul within one block of the fused kernel. A thread keeps a tile of 4 by 4 results in
// registers, so each float that it loads is used four times.

constexpr int kTile = 4;
using Tile = float[kTile][kTile];

template <class Body>
MINNOW_INLINE void for_side(const Body& body) {
  MINNOW_UNROLL
  for (int i = 0; i < kTile; ++i) body(i);
}

// What a thread reads of one operand: a line of the sum's terms for each row, or each column, of
// its tile. Lines adjoin where a quad holds a term of each, and otherwise are spread out, so that
// neighbouring threads read different banks.
struct Lines {
  Floats operand;
  Index size, depth;  // of the operand: its lines, and their terms
  bool along_sum;     // whether the terms of a line adjoin
  Index first = 0, gap = 0;

  [[nodiscard]] MINNOW_INLINE bool has_quads() const {
    return operand.address % sizeof(Quad) == 0 && (along_sum || size % kTile == 0);
  }

  MINNOW_INLINE void choose(Index tile, Index tiles, bool by_quads) {
    const bool adjoin = by_quads && !along_sum;
    first = adjoin ? kTile * tile : tile;
    gap = adjoin ? 1 : tiles;
  }

  [[nodiscard]] MINNOW_INLINE Index line(int i) const { return first + i * gap; }
  [[nodiscard]] MINNOW_INLINE Index term_gap() const { return along_sum ? 1 : size; }
  // A line past the edge repeats the last.
  [[nodiscard]] MINNOW_INLINE const float* start(int i) const {
    return start_of(operand) + min(line(i), size - 1) * (along_sum ? depth : 1);
  }
};

MINNOW_INLINE void add_terms(Tile& sums, const Lines& a, const Lines& b) {
  const float* x[kTile];
  const float* y[kTile];
  for_side([&](int i) {
    x[i] = a.start(i);
    y[i] = b.start(i);
  });
#pragma unroll 2
  for (Index left = a.depth; left > 0; --left) {
    for_side([&](int i) { for_side([&](int j) { sums[i][j] += *x[i] * *y[j]; }); });
    for_side([&](int i) {
      x[i] += a.term_gap();
      y[i] += b.term_gap();
    });
  }
}

// Four terms of four lines are four quads: one for each line, or one for each term.
template <bool kAlongSum>
class QuadReader {
 public:
  MINNOW_INLINE explicit QuadReader(const Lines& lines) : term_gap_(kAlongSum ? 1 : lines.size) {
    for_side([&](int i) { at_[i] = kAlongSum ? lines.start(i) : lines.start(0) + i * term_gap_; });
  }

  MINNOW_INLINE void read(Index term, int quad, Tile& by_line) const {
    const Quad floats = *reinterpret_cast<const Quad*>(at_[quad] + term * term_gap_);
    for_side([&](int j) { (kAlongSum ? by_line[quad][j] : by_line[j][quad]) = floats.values[j]; });
  }

 private:
  const float* at_[kTile];
  Index term_gap_;
};

// The sums start at the term `first`, and go round. Each quad of b is used before the next is read.
template <bool kAAlongSum, bool kBAlongSum>
MINNOW_INLINE void add_quads(Tile& sums, const Lines& a, const Lines& b, Index first) {
  const QuadReader<kAAlongSum> a_reader(a);
  const QuadReader<kBAlongSum> b_reader(b);
  Index term = first;
  MINNOW_ROLLED
  do {
    Tile x;
    Tile y;
    if (kAAlongSum) for_side([&](int quad) { a_reader.read(term, quad, x); });
    for_side([&](int quad) {
      if (!kAAlongSum) a_reader.read(term, quad, x);
      b_reader.read(term, quad, y);
      for_side([&](int within) {
        const int j = kBAlongSum ? quad : within;
        const int p = kBAlongSum ? within : quad;
        for_side([&](int i) { sums[i][j] += x[i][p] * y[j][p]; });
      });
    });
    term = term + kTile == a.depth ? 0 : term + kTile;
  } while (term != first);
}

// Calls body(the result's place in `matrix`, its sum) for each that is within the edges.
template <class Body>
MINNOW_INLINE void for_results(float* matrix, const Lines& a, const Lines& b, Tile& sums,
                               const Body& body) {
  const bool has_all_columns = b.line(kTile - 1) < b.size;
  for_side([&](int i) {
    if (a.line(i) >= a.size) return;
    float* row = matrix + a.line(i) * b.size;
    if (has_all_columns) return for_side([&](int j) { body(row[b.line(j)], sums[i][j]); });
    for_side([&](int j) {
      if (j < kTile - 1 && b.line(j) < b.size) body(row[b.line(j)], sums[i][j]);
    });
  });
}

MINNOW_INLINE void store_tile(const op::MatMul& o, Index start, const Lines& a, const Lines& b,
                              Tile& sums) {
  if (o.relu) {
    for_side([&](int i) { for_side([&](int j) { sums[i][j] = larger(sums[i][j], 0.0F); }); });
  }
  if (given(o.gate)) {
    for_results(start_of(o.gate), a, b, sums,
                [](float gate, float& sum) { sum = gate > 0 ? sum : 0; });
  }
  float* const c = start_of(o.c) + start;
  // Single floats of columns that adjoin would share banks.
  if (b.gap != 1 || b.size % kTile != 0 || o.c.address % sizeof(Quad) != 0) {
    return for_results(c, a, b, sums, [](float& result, float sum) { result = sum; });
  }
  for_side([&](int i) {
    if (a.line(i) >= a.size) return;
    *reinterpret_cast<Quad*>(c + a.line(i) * b.size +
                             b.first) = {{sums[i][0], sums[i][1], sums[i][2], sums[i][3]}};
  });
}

MINNOW_INLINE void run(const op::MatMul& o, const Step& /*step*/) {
  const auto tiles_along = [](std::int64_t size) {
    return (static_cast<unsigned>(size) + kTile - 1) / kTile;
  };
  for_elements(
      static_cast<Index>(o.batches) * tiles_along(o.m) * tiles_along(o.n), [&](unsigned tile) {
        const auto m = static_cast<unsigned>(o.m);
        const auto n = static_cast<unsigned>(o.n);
        const auto k = static_cast<Index>(o.k);
        const unsigned down = tiles_along(m);
        const unsigned across = tiles_along(n);
        const unsigned band = tile / across;
        const unsigned batch = o.batches == 1 ? 0 : band / down;
        const auto lines_of = [&](Floats operand, std::int64_t stride, Index size, bool along_sum) {
          return Lines{Floats{operand.address + batch * static_cast<Index>(stride) * 4}, size, k,
                       along_sum};
        };
        Lines a = lines_of(o.a, o.a_stride, m, !o.transpose_a);
        Lines b = lines_of(o.b, o.b_stride, n, o.transpose_b);
        const bool by_quads = k > 0 && k % kTile == 0 && a.has_quads() && b.has_quads() &&
                              (a.along_sum || !b.along_sum);
        a.choose(band - batch * down, down, by_quads);
        b.choose(tile - band * across, across, by_quads);
        Tile sums;
        for_side([&](int j) {
          const float bias = load_or(o.bias, min(b.line(j), b.size - 1), 0);
          for_side([&](int i) { sums[i][j] = bias; });
        });
        if (!by_quads) {
          add_terms(sums, a, b);
        } else if (b.along_sum) {
          // Lines that lie an even number of quads apart share banks, unless each starts elsewhere.
          add_quads<true, true>(sums, a, b, k % (2 * kTile) == 0 ? kTile * tile % k : 0);
        } else if (a.along_sum) {
          add_quads<true, false>(sums, a, b, 0);
        } else {
          add_quads<false, false>(sums, a, b, 0);
        }
        store_tile(o, batch * m * n, a, b, sums);
      });
}
