#include "image/header.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <string_view>

namespace minnow::image {
namespace {

using namespace std::string_view_literals;

// Gives the byte at an offset, or 0 past the end.
using ByteAt = std::function<Index(Index offset)>;

ByteAt bytes_of_file(std::FILE* file) {
  return [file](Index offset) -> Index {
    return std::fseek(file, offset, SEEK_SET) == 0 ? std::max(std::fgetc(file), 0) : 0;
  };
}

Index number_at(const ByteAt& byte, Index offset, Index width, bool big_endian = false) {
  Index number = 0;
  for (Index i = 0; i < width; ++i) {
    number = number << 8 | byte(offset + (big_endian ? i : width - 1 - i));
  }
  return number;
}

// The largest value that a TIFF file's first directory gives to `tag`, or 0.
Index tiff_value(const ByteAt& byte, Index tag) {
  constexpr Index kEntryBytes = 12;
  constexpr Index kShortType = 3;
  const auto number = [&](Index at, Index width) {
    return number_at(byte, at, width, byte(0) == 'M');
  };
  const Index directory = number(4, 4);
  Index value = 0;
  for (Index left = number(directory, 2), at = directory + 2; left > 0; --left, at += kEntryBytes) {
    if (number(at, 2) != tag) continue;
    const Index width = number(at + 2, 2) == kShortType ? 2 : 4;
    // Several values, such as the depths of the channels, lie elsewhere.
    const bool is_inline = number(at + 4, 4) * width <= 4;
    value = std::max(value, number(is_inline ? at + 8 : number(at + 8, 4), width));
  }
  return value;
}

int exif_orientation(const ByteAt& byte) {
  constexpr Index kOrientationTag = 274;
  // Some programs keep the "Exif\0\0" that JPEG puts in front.
  const Index start = byte(0) == 'E' ? 6 : 0;
  const Index orientation = tiff_value([&](Index at) { return byte(start + at); }, kOrientationTag);
  return orientation >= 1 && orientation <= 8 ? static_cast<int>(orientation) : 1;
}

// A frame can be larger than the screen that the header gives.
void check_gif_size(const ByteAt& byte) {
  check_pixel_limit(std::max<Index>(number_at(byte, 8, 2), 1),
                    std::max<Index>(number_at(byte, 6, 2), 1));
  Index at = 13 + ((byte(10) & 0x80) != 0 ? Index{6} << (byte(10) & 7) : 0);
  while (byte(at) == '!') {
    for (at += 2; byte(at) != 0;) at += byte(at) + 1;
    ++at;
  }
  if (byte(at) != ',') throw Unreadable("The GIF has no image.");
  check_pixel_limit(number_at(byte, at + 7, 2), number_at(byte, at + 5, 2));
}

void check_webp_size(const ByteAt& byte) {
  const auto number = [&](Index at, Index width) { return number_at(byte, at, width); };
  if (byte(15) == 'X') return check_pixel_limit(number(27, 3) + 1, number(24, 3) + 1);
  if (byte(15) != 'L') return check_pixel_limit(number(28, 2) & 0x3FFF, number(26, 2) & 0x3FFF);
  check_pixel_limit((number(21, 4) >> 14 & 0x3FFF) + 1, (number(21, 4) & 0x3FFF) + 1);
}

void check_bmp_size(const ByteAt& byte) {
  constexpr Index kOldestHeader = 12;
  if (number_at(byte, 14, 4) == kOldestHeader) {
    return check_pixel_limit(number_at(byte, 20, 2), number_at(byte, 18, 2));
  }
  // A negative height says that the rows run downwards.
  const Index height = static_cast<std::int32_t>(number_at(byte, 22, 4));
  check_pixel_limit(std::abs(height), number_at(byte, 18, 4));
}

}  // namespace

Format format_of(std::FILE* file) {
  char start[18] = {};
  std::rewind(file);
  const std::string_view text(start, std::fread(start, 1, sizeof start, file));
  std::rewind(file);
  const auto has = [&](std::size_t at, std::string_view mark) {
    return at < text.size() && text.substr(at, mark.size()) == mark;
  };
  if (has(0, "\xFF\xD8\xFF")) return Format::jpeg;
  if (has(0, "\x89PNG")) return Format::png;
  if (has(0, "BM") && has(15, "\0\0\0"sv)) return Format::bmp;
  if (has(0, "GIF87a") || has(0, "GIF89a")) return Format::gif;
  if (has(0, "II*\0"sv) || has(0, "MM\0*"sv)) return Format::tiff;
  if (has(0, "RIFF") && has(8, "WEBP")) return Format::webp;
  // HEIF and AVIF, JPEG 2000, JPEG XL and BigTIFF.
  for (const std::string_view mark : {"ftyphei", "ftypmif1", "ftypavi", "jP  \r\n", "JXL \r\n"}) {
    if (has(4, mark)) return Format::foreign;
  }
  return has(0, "II+\0"sv) || has(0, "MM\0+"sv) ? Format::foreign : Format::unknown;
}

const char* name_of(Format format) {
  const char* const names[] = {"unknown", "foreign", "JPEG", "PNG", "BMP", "GIF", "TIFF", "WebP"};
  return names[static_cast<int>(format)];
}

void check_claimed_size(std::FILE* file, Format format) {
  constexpr Index kWidthTag = 256;
  constexpr Index kHeightTag = 257;
  const ByteAt byte = bytes_of_file(file);
  if (format == Format::bmp) return check_bmp_size(byte);
  if (format == Format::gif) return check_gif_size(byte);
  if (format == Format::webp) return check_webp_size(byte);
  check_pixel_limit(tiff_value(byte, kHeightTag), tiff_value(byte, kWidthTag));
}

int depth_of(std::FILE* file, Format format) {
  constexpr Index kDepthTag = 258;
  const ByteAt byte = bytes_of_file(file);
  if (format == Format::tiff) return static_cast<int>(tiff_value(byte, kDepthTag));
  return format == Format::png ? static_cast<int>(byte(24)) : 8;
}

int orientation_of(std::FILE* file, Format format) {
  const bool png = format == Format::png;
  if (!png && format != Format::webp) return 1;
  // A chunk starts with its size and its name, in either order.
  char start[8];
  const ByteAt start_byte = [&](Index at) -> Index { return static_cast<std::uint8_t>(start[at]); };
  Index at = png ? 8 : 12;
  while (std::fseek(file, at, SEEK_SET) == 0 && std::fread(start, sizeof start, 1, file) == 1) {
    const std::string_view name(start + (png ? 4 : 0), 4);
    const Index size = number_at(start_byte, png ? 0 : 4, 4, png);
    at += 8;
    if (name == (png ? "eXIf" : "EXIF")) {
      const ByteAt byte = bytes_of_file(file);
      return exif_orientation([&](Index i) { return i < size ? byte(at + i) : 0; });
    }
    if (name == "IEND") break;
    at += size + (png ? 4 : size % 2);
  }
  return 1;
}

int orientation_in(const std::uint8_t* exif, std::size_t bytes) {
  return exif_orientation(
      [=](Index at) -> Index { return at < static_cast<Index>(bytes) ? exif[at] : 0; });
}

}  // namespace minnow::image
