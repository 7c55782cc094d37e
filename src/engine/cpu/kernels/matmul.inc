// Products of whole matrices.

void multiply_block(const op::MatMul& o, const Block& block) {
  const Factor b{host(o.b), o.transpose_b ? o.k : o.n, o.k, o.transpose_b};
  const Ends whole{false, optional(o.bias), o.rectify, optional(o.gate, block.row * o.n)};
  float* c = host(o.c) + block.row * o.n;
  for_panels(b, block.column, block.end_column, block.rows, [&](const Panel& panel) {
    const Ends ends = whole.within(panel, o.k);
    if (o.transpose_a) {
      const float* a = host(o.a) + panel.first * o.m + block.row;
      multiply_panel(Strided<true>{a, o.m, c, o.n}, panel, ends, block.rows);
    } else {
      const float* a = host(o.a) + block.row * o.k + panel.first;
      multiply_panel(Strided<false>{a, o.k, c, o.n}, panel, ends, block.rows);
    }
  });
}

void run(const op::MatMul& o, const Context& context) {
  const Blocks blocks(o.m, o.n);
  parallel_for(threads_for(context, o.m * o.n, o.k), blocks.count(),
               [&](Index task) { multiply_block(o, blocks[task]); });
}
