// What the interpreters of element-wise operations share, for a grid and for one block.

// Where an element lies along each axis.
class Coordinates {
 public:
  MINNOW_INLINE Coordinates(const op::Elementwise& o, Index i) : rank_(o.rank), at_{i} {
    MINNOW_UNROLL
    for (int axis = 1; axis < op::kMaxRank; ++axis) {
      if (axis >= o.rank) break;
      const auto extent = static_cast<Index>(o.extents[axis - 1]);
      at_[axis] = at_[axis - 1] / extent;
      at_[axis - 1] -= at_[axis] * extent;
    }
  }

  [[nodiscard]] MINNOW_INLINE Index offset_in(const op::StridedView& view) const {
    Index offset = at_[0] * static_cast<Index>(view.strides[0]);
    MINNOW_UNROLL
    for (int axis = 1; axis < op::kMaxRank; ++axis) {
      if (axis >= rank_) break;
      offset += at_[axis] * static_cast<Index>(view.strides[axis]);
    }
    return offset;
  }

  // Without an index, which would move them all to local memory.
  [[nodiscard]] MINNOW_INLINE Index along(int wanted) const {
    Index place = at_[0];
    MINNOW_UNROLL
    for (int axis = 1; axis < op::kMaxRank; ++axis) place = axis == wanted ? at_[axis] : place;
    return place;
  }

 private:
  int rank_;
  Index at_[op::kMaxRank];
};

// The key of a step's random numbers.
MINNOW_INLINE Key step_key(const op::Elementwise& o, const Step& step) {
  return o.is_random ? draw_bits(o.key, step.number) : 0;
}

MINNOW_INLINE float random_uniform(Key key, std::int64_t place) {
  return unit_fraction<float>(static_cast<std::uint32_t>(draw_bits(key, place)));
}
