// Batches of images, which are loaded and augmented ahead of the device.
#pragma once

#include "data/augmenter.h"
#include "data/batch_order.h"
#include "data/images.h"
#include "data/loader.h"
#include "data/source.h"
#include "data/uploader.h"

namespace minnow {

// The host's memory for images, which the sources of one run share.
struct CacheBudget {
  Pool& host;
  std::size_t bytes;
};

struct ImageOptions {
  Index batch_size = 32;
  bool shuffles = false;
  Key seed = 0;
  std::uint64_t pass = 0;  // tells apart the augmentation of passes that start at one step
  Config augmentation = {};
  bool repeats_images = false;  // as the targets
  int workers = 0;
  bool looks_ahead = true;
  // If set, it is told of each broken image, which is then left out of its batch.
  std::function<void(Index number, const std::string& reason)> on_skip = {};
  std::shared_ptr<CacheBudget> budget = {};
  std::string owner = {};
};

// Batches do not depend on the workers, nor on what is cached.
class ImageSource final : public BatchSource {
 public:
  // The tables have a row for each image, and give the fields that follow the images.
  ImageSource(Device& device, std::shared_ptr<const Images> images, Tables tables,
              ImageOptions options);

  [[nodiscard]] Index batches() const override { return order_.batches(); }
  [[nodiscard]] std::vector<Index> batch_sizes() const override { return order_.sizes(); }
  void start(std::uint64_t step, Index steps) override;
  Index next() override;
  [[nodiscard]] const std::vector<Index>& widths() const override { return widths_; }
  void deliver(const std::vector<Floats>& fields, Index first, Index rows) override;
  // Images are kept on the host, since each pass augments them anew.
  void keep_on_device(bool delivers) override;

  [[nodiscard]] const Loader::Batch& batch() const { return *batch_; }
  // Since start(), with those that had no image left.
  [[nodiscard]] Index batches_taken() const { return taken_; }

 private:
  void submit(Index most_pending);
  void leave_out_failures();

  Device& device_;
  std::shared_ptr<const Images> images_;
  Tables tables_;
  ImageOptions options_;
  std::vector<Index> widths_;
  Augmenter augmenter_;
  ImageCache cache_;
  Uploader uploader_;
  BatchOrder order_;  // ahead of the current batch by those that are pending
  Loader::Batch* batch_ = nullptr;
  Index taken_ = 0;
  bool has_delivered_ = false;
  Loader loader_;  // last, so that its threads end before what they use
};

}  // namespace minnow
