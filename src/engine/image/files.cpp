#include "image/files.h"

#include <cerrno>
#include <cstring>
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

std::optional<Raster> decode(const std::string& path, PictureSize wanted,
                             const Converter* convert) {
  const auto file = open_file(path);
  const Format format = format_of(file.get());
  if (format == Format::jpeg) return decode_jpeg(file.get(), wanted);
  if (format == Format::png) return decode_png(file.get(), wanted.channels);
  if (format == Format::unknown) {
    throw Unreadable(std::fgetc(file.get()) == EOF
                         ? "The file is empty."
                         : "Its content is not JPEG, PNG, BMP, GIF, TIFF or WebP.");
  }
  check_claimed_size(file.get(), format);
  if (convert == nullptr) return {};
  return (*convert)(path, format);
}

}  // namespace

std::optional<Raster> load_image(const std::string& path, const Resizing& resizing,
                                 const Converter* convert) {
  try {
    std::optional<Raster> raster = decode(path, resizing.size, convert);
    if (!raster) return {};
    return resize(with_channels(std::move(*raster), resizing.size.channels), resizing);
  } catch (const Unreadable& unreadable) {
    throw BrokenPicture(path, unreadable.what());
  }
}

bool has_image_content(const std::string& path) {
  try {
    return format_of(open_file(path).get()) != Format::unknown;
  } catch (const Unreadable&) {
    return false;
  }
}

FilePictures::FilePictures(std::vector<std::string> paths, const Resizing& resizing,
                           Converter convert)
    : Pictures(length(paths), resizing.size, false),
      paths_(std::move(paths)),
      resizing_(resizing),
      convert_(std::move(convert)) {
  if (size.height == 0) reject("The images of a data set need one size.");
}

bool FilePictures::load(Index number, void* values, bool owner) const {
  const auto raster = load_image(paths_.data()[number], resizing_, owner ? &convert_ : nullptr);
  if (raster) std::memcpy(values, raster->values.data(), bytes());
  return raster.has_value();
}

}  // namespace minnow::image
