#include "data/uploader.h"

#include <algorithm>

#include "core/platform.h"
#include "core/threads.h"

namespace minnow {

void Uploader::send(const Table& table, const std::int32_t* rows, Index count, Floats to) {
  constexpr Index kTaskFloats = Index{1} << 17;
  const platform::FlushSubnormals flush;
  const Index width = table.width();
  const Index span = std::max<Index>(kTaskFloats / width, 16);
  for (Index first = 0; first < count; first += span * threads_) {
    const Index piece = std::min(span * threads_, count - first);
    staging_.resize(std::max(staging_.size(), static_cast<std::size_t>(piece * width)));
    {
      const Stopwatch::Lap lap(converting_);
      parallel_for(threads_, ceil_div(piece, span), [&](Index task) {
        const Index begin = task * span;
        table.read(rows + first + begin, std::min(span, piece - begin),
                   staging_.data() + begin * width);
      });
    }
    device_.upload(to + first * width, staging_.data(), piece * width);
  }
}

}  // namespace minnow
