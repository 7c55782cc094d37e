// Picking rows by their indices, and adding them back.

MINNOW_INLINE float index_of(const op::Indexing& o, Index table, Index pick) {
  return host(o.indices)[table * o.index_stride + pick];
}

void run(const op::Gather& o, const Context& context) {
  const op::Indexing at = o.indexing;
  for_ranges(context, at.outer * at.count, span_of(at.inner), [&o, at](Index begin, Index end) {
    Index table = begin / at.count;
    for (Index i = begin, pick = begin % at.count; i < end; ++i) {
      const float index = index_of(at, table, pick);
      const Index row = table * at.size + checked_index(index, at.size);
      float* to = host(o.picks) + i * at.inner;
      copy_row(host(o.table) + row * at.inner, to, at.inner);
      if (o.misses(index)) std::fill_n(to, at.inner, NAN);
      if (++pick < at.count) continue;
      pick = 0;
      ++table;
    }
  });
}

// Makes some rows of one table, by looking through all of its picks for them.
MINNOW_INLINE void scatter_rows(const op::ScatterAdd& o, Index table, Index begin, Index end) {
  const op::Indexing at = o.indexing;
  float* rows = host(o.table) + table * at.size * at.inner;
  clear_row(rows + begin * at.inner, (end - begin) * at.inner);
  for (Index pick = 0; pick < at.count; ++pick) {
    const Index row = checked_index(index_of(at, table, pick), at.size);
    if (row < begin || row >= end) continue;
    const float* terms = host(o.picks) + (table * at.count + pick) * at.inner;
    float* sums = rows + row * at.inner;
    for_vectors(0, at.inner, [=](Index j, int lanes) {
      store(sums + j, lanes, load(sums + j, lanes) + load(terms + j, lanes));
    });
  }
}

void run(const op::ScatterAdd& o, const Context& context) {
  const op::Indexing& at = o.indexing;
  const Index span = std::max(ceil_div(at.size, 16), span_of(at.inner));
  const Index parts = ceil_div(at.size, span);
  const Index floats = at.outer * (at.size + at.count) * at.inner;
  for_lines(context, at.outer * parts, floats, [&](Index part) {
    const Index begin = part % parts * span;
    scatter_rows(o, part / parts, begin, std::min(at.size, begin + span));
  });
}

void run(const op::GatherBatch& o, const Context& context) {
  if (o.columns == 1) {
    return for_rows(context, o.rows, 1,
                    [o](Index row) { host(o.y)[row] = host(o.x)[host(o.indices)[row]]; });
  }
  for_ranges(context, o.rows, span_of(o.columns), [o](Index begin, Index end) {
    const auto source = [&](Index row) { return host(o.x) + host(o.indices)[row] * o.columns; };
    // The rows lie anywhere, so all are asked for before the first is needed.
    for (Index row = begin; row < end; ++row) prefetch(source(row), std::min<Index>(o.columns, 64));
    for (Index row = begin; row < end; ++row)
      copy_row(source(row), host(o.y) + row * o.columns, o.columns);
  });
}
