// Reads a wave's queue of steps, for a grid and for one block, as primitives.inc is.

// Reads the parts of a program or of the queue of steps, one after another.
struct Cursor {
  std::uint64_t address;

  template <class T>
  MINNOW_INLINE DevicePtr<T> skip(Index count) {
    const DevicePtr<T> start{address};
    address += padded_to_word(count * sizeof(T));
    return start;
  }

  template <class T>
  MINNOW_INLINE T take() {
    return cuda::load(skip<T>(1), 0);
  }
};

// Brings the batch that is so many `later` than the first. The fields' targets count from `base`.
MINNOW_INLINE void feed(const FusedStep& batch, int later, Cursor& cursor, std::uint64_t base) {
  const int first = batch.lists_rows() ? 0 : batch.first + later * batch.rows;
  const Indices rows = batch.lists_rows() ? cursor.skip<std::int32_t>(batch.rows) : batch.order;
  for (Index number = 0; number < batch.field_count; ++number) {
    const auto field = cursor.take<FusedField>();
    const Floats from =
        given(field.table) ? field.table : cursor.skip<float>(Index{batch.rows} * field.width);
    const Indices order = given(field.table) ? rows : Indices{};
    const int start = given(field.table) ? first : 0;
    for_cells(batch.rows, field.width, [&](Index i, Index row, Index column) {
      const std::int64_t source_row = given(order) ? cuda::load(order, start + row) : start + row;
      store(Floats{base + field.target}, i, cuda::load(from, source_row * field.width + column));
    });
  }
}
