// Masks and embeddings.

void run(const op::FindMask& o, const Context& context) {
  for_rows(context, o.rows, o.columns, [o](Index row) {
    const float* x = host(o.x) + row * o.columns;
    Index column = 0;
    while (column < o.columns && x[column] == o.value) ++column;
    host(o.mask)[row] = column < o.columns ? 1 : 0;
  });
}

void run(const op::Broadcast& o, const Context& context) {
  for_rows(context, o.extents[0] * o.extents[1], o.extents[2], [o](Index row) {
    const float* b = host(o.b) + row / o.extents[1] * o.steps[0] + row % o.extents[1] * o.steps[1];
    for_vectors(0, o.extents[2], [&](Index column, int lanes) {
      const Index i = row * o.extents[2] + column;
      const Vec first = o.a ? load(host(o.a) + i, lanes) : splat<Vec>(1);
      const Vec second = o.steps[2] == 0 ? splat<Vec>(*b) : load(b + column, lanes);
      store(host(o.y) + i, lanes, combined(o.combine, first, second));
    });
  });
}

void run(const op::Embed& o, const Context& context) {
  for_rows(context, o.count, o.width, [o](Index i) {
    const Index token = class_of(host(o.tokens)[i], o.table_rows);
    copy_row(host(o.table) + token * o.width, host(o.y) + i * o.width, o.width);
  });
}

// A task owns some rows of the table, and looks through all tokens for them.
void run(const op::EmbedGradient& o, const Context& context) {
  const Index span = std::max(ceil_div(o.table_rows, 16), span_of(o.width));
  for_ranges(context, o.table_rows, span, [o](Index begin, Index end) {
    clear_row(host(o.table) + begin * o.width, (end - begin) * o.width);
    for (Index i = 0; i < o.count; ++i) {
      const Index token = class_of(host(o.tokens)[i], o.table_rows);
      if (token < begin || token >= end) continue;
      float* sums = host(o.table) + token * o.width;
      for_vectors(0, o.width, [&](Index j, int lanes) {
        store(sums + j, lanes, load(sums + j, lanes) + load(host(o.dy) + i * o.width + j, lanes));
      });
    }
  });
}
