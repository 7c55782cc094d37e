// How a window slides over a batch of images, which are stored channels last. A sequence is an
// image of one row.
#pragma once

#include "core/compiler.h"
#include "core/shape.h"

namespace minnow {

// In 32 bits, which hold any place within one padded image, and which a GPU divides much faster.
struct WindowAxis {
  int input = 1, output = 1;
  int size = 1, stride = 1, dilation = 1;
  int before = 0;  // padding. That at the far end follows from the rest.

  // Outside 0 to input - 1, it is padding.
  [[nodiscard]] MINNOW_SHARED int source(int place, int tap) const {
    return place * stride + tap * dilation - before;
  }

  [[nodiscard]] MINNOW_SHARED int padded() const {
    const int reach = source(output - 1, size - 1) + 1;
    return before + (reach > input ? reach : input);
  }

  [[nodiscard]] bool halves() const { return size == 2 && stride == 2 && before == 0; }

  // The taps that meet no padding, and the places that they read.
  struct Taps {
    int count = 0;
    int first_tap = 0, tap_step = 1, first_source = 0, source_step = 1;

    [[nodiscard]] MINNOW_SHARED int tap(int i) const { return first_tap + i * tap_step; }
    [[nodiscard]] MINNOW_SHARED int source(int i) const { return first_source + i * source_step; }
  };

  // Those of the output `place`, or going backwards, those on the input `place`.
  [[nodiscard]] MINNOW_SHARED Taps taps_of(int place, bool backwards) const {
    Taps taps;
    if (!backwards) {
      int end = size;
      while (taps.first_tap < end && source(place, taps.first_tap) < 0) ++taps.first_tap;
      while (taps.first_tap < end && source(place, end - 1) >= input) --end;
      return {end - taps.first_tap, taps.first_tap, 1, source(place, taps.first_tap), dilation};
    }
    for (int tap = 0; tap < size; ++tap) {
      const int shift = place - source(0, tap);
      const int at = stride == 1 ? shift : shift / stride;
      if (shift < 0 || at * stride != shift || at >= output) continue;
      if (taps.count == 0) taps = {0, tap, 1, at, 1};
      if (taps.count == 1)
        taps = {1, taps.tap(0), tap - taps.tap(0), taps.source(0), at - taps.source(0)};
      ++taps.count;
    }
    return taps;
  }

  struct Span {
    int begin, end;
  };

  // The places whose windows meet no padding.
  [[nodiscard]] Span clear_of_padding() const {
    Span places{0, output};
    while (places.begin < places.end && source(places.begin, 0) < 0) ++places.begin;
    while (places.begin < places.end && source(places.end - 1, size - 1) >= input) --places.end;
    return places;
  }

  // Without dilation: the inputs that the window at `place` holds.
  [[nodiscard]] MINNOW_SHARED Span inputs_of(int place) const {
    const int first = source(place, 0);
    return {first < 0 ? 0 : first, first + size < input ? first + size : input};
  }

  // Without dilation: the places whose windows hold the input `at`.
  [[nodiscard]] MINNOW_SHARED Span outputs_of(int at) const {
    const int last = (at + before) / stride;
    return {at + before < size ? 0 : (at + before - size) / stride + 1,
            last < output ? last + 1 : output};
  }
};

struct Window {
  Index images = 1;
  WindowAxis down, across;
  int channels = 1;

  [[nodiscard]] MINNOW_SHARED Index inputs() const { return images * down.input * across.input; }
  [[nodiscard]] MINNOW_SHARED Index outputs() const { return images * down.output * across.output; }
  // The floats under the window.
  [[nodiscard]] MINNOW_SHARED int patch() const { return down.size * across.size * channels; }

  [[nodiscard]] bool pads() const {
    return down.padded() > down.input || across.padded() > across.input;
  }
  // Of a copy of the images with their padding, or 0 if they have none.
  [[nodiscard]] Index padded_floats() const {
    return pads() ? images * down.padded() * across.padded() * channels : 0;
  }
};

}  // namespace minnow
