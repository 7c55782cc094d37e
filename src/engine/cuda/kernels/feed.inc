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

// The fields' targets count from `base`.
MINNOW_INLINE void feed(const FusedStep& batch, Cursor& cursor, std::uint64_t base) {
  const Indices rows = cursor.skip<std::int32_t>(batch.rows);
  for (Index number = 0; number < batch.field_count; ++number) {
    const auto field = cursor.take<FusedField>();
    const Floats from =
        given(field.table) ? field.table : cursor.skip<float>(Index{batch.rows} * field.width);
    for_cells(batch.rows, field.width, [&](Index i, Index row, Index column) {
      const std::int64_t source_row = given(field.table) ? cuda::load(rows, row) : row;
      store(Floats{base + field.target}, i, cuda::load(from, source_row * field.width + column));
    });
  }
}
