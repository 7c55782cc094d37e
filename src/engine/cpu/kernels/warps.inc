// Affine maps of images.

void run(const op::DrawMaps& o, const Context& context) {
  const Key key = random_bits(o.key, context.step.number);
  for (Index image = 0; image < o.images; ++image) {
    const Map map = draw_map(o.jitter, o.height, o.width, key, context.step.first_row + image);
    std::memcpy(host(o.maps) + image * kMapFloats, &map, sizeof map);
  }
}

// Calls body(footprint, source, result) for each pixel of the results, with the offsets of the
// image that it reads and of itself. A thread has whole images, and calls begin(source) first.
template <class Begin, class Body>
MINNOW_INLINE void for_footprints(const op::Warping& warping, const Context& context,
                                  const Begin& begin, const Body& body) {
  const Index floats = Index{warping.height} * warping.width * warping.sampling.channels;
  // A float here costs as much as a vector elsewhere.
  for_lines(context, warping.images, warping.images * floats * kLanes, [&](Index image) {
    const op::Warping w = warping;
    const Index source = image * w.sampling.height * w.sampling.width * w.sampling.channels;
    Map map{};
    std::memcpy(&map, host(w.maps) + image * w.map_stride, sizeof map);
    begin(source);
    Index result = image * floats;
    for (int row = 0; row < w.height; ++row) {
      for (int column = 0; column < w.width; ++column, result += w.sampling.channels) {
        body(footprint_of(w.sampling, map, row, column), source, result);
      }
    }
  });
}

void run(const op::Warp& o, const Context& context) {
  const int channels = o.warping.sampling.channels;
  const auto blend = [&](const Footprint& footprint, Index source, Index result) {
    const float* x = host(o.x) + source;
    for (int channel = 0; channel < channels; ++channel) {
      host(o.y)[result + channel] = footprint.blend(channel, [x](int i) { return x[i]; });
    }
  };
  for_footprints(
      o.warping, context, [](Index /*source*/) {}, blend);
}

void run(const op::WarpGradient& o, const Context& context) {
  const Sampling& sampling = o.warping.sampling;
  const auto clear = [&](Index source) {
    clear_row(host(o.dx) + source, Index{sampling.height} * sampling.width * sampling.channels);
  };
  for_footprints(o.warping, context, clear, [&](const Footprint& footprint, Index source, Index i) {
    for (int corner = 0; corner < 4; ++corner) {
      float* sums = host(o.dx) + source + footprint.starts[corner];
      for_vectors(0, sampling.channels, [&](Index channel, int lanes) {
        const Vec term = footprint.weights[corner] * load(host(o.dy) + i + channel, lanes);
        store(sums + channel, lanes, load(sums + channel, lanes) + term);
      });
    }
  });
}
