#include "image/files.h"

#include <cerrno>
#include <filesystem>
#include <system_error>

namespace minnow::image {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

std::unique_ptr<std::FILE, CloseFile> open_file(const std::string& path) {
  std::error_code error;
  // Opening a pipe would wait for ever.
  if (!std::filesystem::is_regular_file(path, error) && !error)
    throw Unreadable("It is not a file.");
  std::unique_ptr<std::FILE, CloseFile> file(std::fopen(path.c_str(), "rb"));
  if (!file) throw Unreadable(std::generic_category().message(errno) + ".");
  return file;
}

std::optional<Loaded> decode(const std::string& path, ImageSize wanted, const Owner* owner) {
  const auto file = open_file(path);
  const Format format = format_of(file.get());
  if (format == Format::jpeg) return Loaded{decode_jpeg(file.get(), wanted)};
  if (format == Format::png) return Loaded{decode_png(file.get())};
  if (format == Format::foreign) {
    throw Unreadable("It is HEIC, AVIF or another rare format: convert it to JPEG or PNG.");
  }
  if (format == Format::unknown) {
    throw Unreadable(std::fgetc(file.get()) == EOF
                         ? "The file is empty."
                         : "Its content is not JPEG, PNG, BMP, GIF, TIFF or WebP.");
  }
  check_claimed_size(file.get(), format);
  if (owner == nullptr) return {};
  const int depth = depth_of(file.get(), format);
  Loaded loaded{
      oriented(owner->convert(path, format, depth > 8), orientation_of(file.get(), format))};
  if (depth > 16) loaded.losses.push_back(Loss::range);
  return loaded;
}

}  // namespace

std::optional<Loaded> load_image(const std::string& path, const Resizing& resizing,
                                 const Owner* owner) {
  try {
    std::optional<Loaded> loaded = decode(path, resizing.size, owner);
    if (!loaded) return {};
    const int channels = resizing.size.channels;
    if (channels < 4 && is_drawn_in_alpha(loaded->raster)) {
      loaded->losses.push_back(Loss::transparency);
    }
    loaded->raster = resize(with_channels(std::move(loaded->raster), channels), resizing);
    return loaded;
  } catch (const Unreadable& unreadable) {
    throw BrokenImage(path, unreadable.what());
  }
}

Format format_of_file(const std::string& path) {
  try {
    return format_of(open_file(path).get());
  } catch (const Unreadable&) {
    return Format::unknown;
  }
}

bool is_deep(const std::string& path) {
  try {
    const auto file = open_file(path);
    return depth_of(file.get(), format_of(file.get())) > 8;
  } catch (const Unreadable&) {
    return false;
  }
}

FileImages::FileImages(std::vector<std::string> paths, const Resizing& resizing, bool deep,
                       Owner owner)
    : Images(length(paths), resizing.size, deep),
      paths_(std::move(paths)),
      resizing_(resizing),
      owner_(std::move(owner)) {
  if (size.height == 0) reject("The images of a data set need one size.");
}

bool FileImages::load(Index number, void* values, bool owner) const {
  if (owner) owner_.check_interrupt();
  const std::string& path = paths_.data()[number];
  std::optional<Loaded> loaded = load_image(path, resizing_, owner ? &owner_ : nullptr);
  if (!loaded) return false;
  if (!holds_floats && std::holds_alternative<DeepRaster>(loaded->raster)) {
    loaded->losses.push_back(Loss::depth);
  }
  for (const Loss loss : loaded->losses) {
    std::atomic<bool>& told = told_[static_cast<std::size_t>(loss)];
    if (!owner && !told) return false;
    if (!told.exchange(true)) owner_.on_loss(path, loss);
  }
  std::visit(
      [&](const auto& raster) {
        if (holds_floats) return raster.write(static_cast<float*>(values));
        raster.write(static_cast<std::uint8_t*>(values));
      },
      loaded->raster);
  return true;
}

}  // namespace minnow::image
