// JPEG files, through libjpeg.
#include <csetjmp>
#include <cstring>

#include "image/header.h"

// These need <cstdio> before them, and this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace minnow::image {
namespace {

// libjpeg reports an error by a long jump into attempt(), so the steps that run within that may
// own nothing that has a destructor.
class JpegReader {
 public:
  JpegReader() {
    info.err = jpeg_std_error(&errors_);
    info.client_data = this;
    errors_.error_exit = give_up;
    errors_.emit_message = judge_warning;
    progress_.progress_monitor = count_scans;
  }
  ~JpegReader() { jpeg_destroy_decompress(&info); }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;

  template <class Steps>
  void attempt(const Steps& steps) {
    if (setjmp(landing_) != 0) {
      if (errors_.msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
      throw Unreadable(std::string("The JPEG is damaged or of a rare kind: ") + message_ + ".");
    }
    steps();
  }

  void read_header(std::FILE* file) {
    attempt([&] {
      jpeg_create_decompress(&info);
      info.progress = &progress_;
      jpeg_stdio_src(&info, file);
      jpeg_save_markers(&info, JPEG_APP0 + 1, 0xFFFF);
      jpeg_read_header(&info, TRUE);
    });
  }

  [[nodiscard]] int orientation() const {
    constexpr unsigned kMarkBytes = 6;
    for (const auto* marker = info.marker_list; marker != nullptr; marker = marker->next) {
      if (marker->data_length > kMarkBytes &&
          std::memcmp(marker->data, "Exif\0", kMarkBytes) == 0) {
        return orientation_in(marker->data + kMarkBytes, marker->data_length - kMarkBytes);
      }
    }
    return 1;
  }

  jpeg_decompress_struct info{};

 private:
  static JpegReader& of(j_common_ptr common) {
    return *static_cast<JpegReader*>(common->client_data);
  }

  [[noreturn]] void stop(const char* reason) {
    std::strncpy(message_, reason, sizeof message_ - 1);
    std::longjmp(landing_, 1);
  }

  [[noreturn]] static void give_up(j_common_ptr common) {
    if (of(common).cut_short_) of(common).stop("it is cut short");
    common->err->format_message(common, of(common).message_);
    std::longjmp(of(common).landing_, 1);
  }

  // libjpeg would paint what is missing grey, and go on. A plain file that lacks only its last
  // marker is whole, and one that lacks more draws a second warning.
  static void judge_warning(j_common_ptr common, int level) {
    if (level >= 0) return;
    JpegReader& reader = of(common);
    const int code = common->err->msg_code;
    if (code == JWRN_JPEG_EOF) reader.cut_short_ = true;
    const bool plain = reader.info.progressive_mode == FALSE && reader.info.arith_code == FALSE;
    if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC ||
        (code == JWRN_JPEG_EOF && !plain)) {
      give_up(common);
    }
  }

  // Each scan costs a pass over the image, however few bytes it has.
  static void count_scans(j_common_ptr common) {
    constexpr int kMostScans = 500;
    if (of(common).info.input_scan_number > kMostScans) of(common).stop("it has too many scans");
  }

  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf landing_{};
  char message_[JMSG_LENGTH_MAX] = {};
  bool cut_short_ = false;
};

unsigned shrinkage(Index height, Index width, ImageSize wanted) {
  unsigned factor = wanted.height == 0 ? 1 : 8;
  while (factor > 1 && (height / factor < wanted.height || width / factor < wanted.width))
    factor /= 2;
  return factor;
}

// Inks are stored inverted, as Adobe's programs write them.
AnyRaster from_inks(Raster inks) {
  for (auto pixel = inks.values.begin(); pixel != inks.values.end(); pixel += 4) {
    for (int colour = 0; colour < 3; ++colour) {
      pixel[colour] = static_cast<std::uint8_t>((pixel[colour] * pixel[3] + 127) / 255);
    }
  }
  return with_channels(std::move(inks), 3);
}

}  // namespace

AnyRaster decode_jpeg(std::FILE* file, ImageSize wanted) {
  JpegReader reader;
  jpeg_decompress_struct& info = reader.info;
  reader.read_header(file);
  check_pixel_limit(info.image_height, info.image_width);
  const int orientation = reader.orientation();
  if (swaps_axes(orientation)) std::swap(wanted.height, wanted.width);
  info.scale_num = 1;
  info.scale_denom = shrinkage(info.image_height, info.image_width, wanted);
  if (wanted.channels == 1 && info.jpeg_color_space == JCS_YCbCr)
    info.out_color_space = JCS_GRAYSCALE;
  if (info.out_color_space == JCS_UNKNOWN) throw Unreadable("The JPEG has unknown colours.");
  reader.attempt([&] { jpeg_start_decompress(&info); });
  Raster raster;
  raster.allocate(info.output_height, info.output_width, info.output_components);
  reader.attempt([&] {
    while (info.output_scanline < info.output_height) {
      JSAMPROW row = raster.row(info.output_scanline);
      jpeg_read_scanlines(&info, &row, 1);
    }
  });
  const bool has_inks = info.out_color_space == JCS_CMYK;
  return oriented(has_inks ? from_inks(std::move(raster)) : std::move(raster), orientation);
}

}  // namespace minnow::image
