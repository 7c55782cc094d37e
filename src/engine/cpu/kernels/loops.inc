// The loops that the kernels share. Work is cut at places that depend on the shapes alone, so the
// number of threads never changes a result.

// Less work than this many elements is not worth handing to another thread.
constexpr Index kTaskElements = 16384;

// Calls body(i, lanes) for each vector from `begin` to `end`. Only the last can be partial.
template <class Body>
MINNOW_INLINE __attribute__((flatten)) void for_vectors(Index begin, Index end, const Body& body) {
  Index i = begin;
  for (; i + kLanes <= end; i += kLanes) body(i, kLanes);
  if (i < end) body(i, static_cast<int>(end - i));
}

MINNOW_INLINE void copy_row(const float* from, float* to, Index count) {
  for_vectors(0, count, [=](Index i, int lanes) { store(to + i, lanes, load(from + i, lanes)); });
}

MINNOW_INLINE void clear_row(float* row, Index count) {
  for_vectors(0, count, [=](Index i, int lanes) { store(row + i, lanes, Vec{}); });
}

// Calls body(begin, end) on any thread, for ranges of `span` that cover 0 to `count`.
template <class Body>
MINNOW_INLINE void for_ranges(const Context& context, Index count, Index span, const Body& body) {
  // In a tiny model's step, divisions take as long as some of the kernels.
  parallel_for(context.threads, 0 < count && count <= span ? 1 : ceil_div(count, span),
               [&](Index task) { body(task * span, std::min(count, (task + 1) * span)); });
}

// A span of whole vectors' worth of rows (or columns) of this length that fills a task.
MINNOW_INLINE Index span_of(Index line_length) {
  return round_up(ceil_div(kTaskElements, line_length), kLanes);
}

// Copies `body` for each task, so that what it captured can stay in registers across stores.
template <class Body>
MINNOW_INLINE void for_elements(const Context& context, Index count, const Body& body) {
  for_ranges(context, count, kTaskElements,
             [&](Index begin, Index end) { for_vectors(begin, end, Body(body)); });
}

// Calls body(row) for each row.
template <class Body>
MINNOW_INLINE void for_rows(const Context& context, Index rows, Index columns, const Body& body) {
  for_ranges(context, rows, span_of(columns), [&](Index begin, Index end) {
    const Body local = body;
    for (Index row = begin; row < end; ++row) local(row);
  });
}

// Calls body(line) for each of `lines` pieces of work, which between them touch `floats`.
template <class Body>
MINNOW_INLINE void for_lines(const Context& context, Index lines, Index floats, const Body& body) {
  const Index span = lines == 1 ? 1 : ceil_div(kTaskElements, ceil_div(floats, lines));
  for_ranges(context, lines, span, [&](Index begin, Index end) {
    for (Index line = begin; line < end; ++line) body(line);
  });
}

// Long sums are taken in blocks of this many vectors, which bounds their rounding error.
constexpr Index kSumBlock = 256;

// The sum of term(i, lanes) over the first `count` elements.
template <class Term>
MINNOW_INLINE float sum_over(Index count, const Term& term) {
  Vec total{};
  for (Index first = 0; first < count; first += kSumBlock * kLanes) {
    Vec sum{};
    for_vectors(first, std::min(count, first + kSumBlock * kLanes),
                [&](Index i, int lanes) { sum += padded(term(i, lanes), lanes); });
    total += sum;
  }
  return lane_sum(total);
}

MINNOW_INLINE float largest(const float* x, Index count) {
  Vec most = splat<Vec>(-HUGE_VALF);
  for_vectors(0, count, [&](Index i, int lanes) {
    most = larger(most, padded(load(x + i, lanes), lanes, -HUGE_VALF));
  });
  return lane_max(most);
}
