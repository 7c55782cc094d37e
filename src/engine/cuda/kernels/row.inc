// What both kinds of kernel build on their own load(), for_elements() and combine_lanes().

MINNOW_INLINE float load_or(Floats pointer, Index i, float fallback) {
  return given(pointer) ? load(pointer, i) : fallback;
}

// Calls body(i, row, column) for each element of a matrix.
template <class Body>
MINNOW_INLINE void for_cells(Index rows, Index columns, const Body& body) {
  for_elements(rows * columns, [&](Index i) { body(i, i / columns, i % columns); });
}

// One row of a matrix, shared by `lanes` threads. Past the matrix's end it has no
// columns, and its threads only keep the others company in the reductions.
struct Row {
  Index number, start, columns;
  unsigned lane, lanes;

  // Whether this thread is the one to write the row's own results.
  [[nodiscard]] MINNOW_INLINE bool leads() const { return columns > 0 && lane == 0; }

  [[nodiscard]] MINNOW_INLINE float value_in(Floats values, Index per_value = 1) const {
    return columns > 0 ? load(values, number / per_value) : 0;
  }

  // Calls body(i) for this thread's elements, counted from the start of the matrix.
  template <class Body>
  MINNOW_INLINE void each(const Body& body) const {
    for (Index column = lane; column < columns; column += lanes) body(start + column);
  }

  template <class Reducer, class Term>
  MINNOW_INLINE float reduce(const Reducer& reducer, const Term& term) const {
    auto total = reducer.start();
    each([&](Index i) { total = reducer(total, reducer.term(term(i))); });
    return reducer.finish(combine_lanes(total, lanes, reducer));
  }

  template <class Term>
  MINNOW_INLINE auto sum(const Term& term) const {
    decltype(term(start)) total = 0;
    each([&](Index i) { total += term(i); });
    return combine_lanes(total, lanes, [](auto a, auto b) { return a + b; });
  }

  template <class Term>
  MINNOW_INLINE float largest(const Term& term) const {
    float most = -HUGE_VALF;
    each([&](Index i) { most = larger(most, term(i)); });
    return combine_lanes(most, lanes, [](float a, float b) { return larger(a, b); });
  }
};
