#include "r_images.h"

#include "cpu/cpu_device.h"
#include "image/files.h"
#include "image/folder.h"

using namespace minnow;
using namespace minnow::r;

namespace {

// `convert(path, format)` gives the bytes of RGBA pixels as an array, or else the reason as text.
image::Converter to_converter(SEXP function) {
  return [convert = Rcpp::Function(function)](const std::string& path, image::Format format) {
    const Rcpp::RObject result = convert(path, image::name_of(format));
    if (TYPEOF(result) != RAWSXP) throw image::Unreadable(Rcpp::as<std::string>(result));
    const Shape extents = to_indices(Rf_getAttrib(result, R_DimSymbol));
    if (extents.size() != 3 || extents[0] != 4) throw image::Unreadable("It has no RGBA pixels.");
    image::Raster raster;
    raster.allocate(extents[2], extents[1], 4);
    std::copy_n(RAW(result), raster.values.size(), raster.values.begin());
    return raster;
  };
}

std::shared_ptr<const Pictures> to_pictures(SEXP pictures) {
  if (SEXP table = field(pictures, "table"); !Rf_isNull(table)) {
    const Rcpp::IntegerVector size(field(table, "shape"));
    return std::make_shared<TablePictures>(to_table(table), PictureSize{size[0], size[1], size[2]});
  }
  return std::make_shared<image::FilePictures>(
      Rcpp::as<std::vector<std::string>>(field(pictures, "paths")),
      image::Resizing(to_config(field(pictures, "resizing"))),
      to_converter(field(pictures, "convert")));
}

}  // namespace

std::unique_ptr<ImageSource> minnow::r::to_image_source(Device& device, SEXP spec, Key seed,
                                                        ImageOptions options) {
  const Config settings = to_config(field(spec, "settings"));
  options.batch_size = settings.integer("batch_size");
  options.shuffles = settings.flag("shuffle");
  options.seed = settings.has("seed") ? static_cast<Key>(settings.integer("seed")) : seed;
  options.pass = static_cast<std::uint64_t>(settings.number("pass", 0));
  options.augmentation = settings.child("augmentation");
  options.repeats_pictures = settings.flag("repeats_pictures");
  options.workers = static_cast<int>(settings.integer("workers"));
  if (SEXP listener = field(spec, "on_skip"); !Rf_isNull(listener)) {
    options.on_skip = [tell = Rcpp::Function(listener)](Index number, const std::string& reason) {
      tell(static_cast<double>(number + 1), reason);
    };
  }
  return std::make_unique<ImageSource>(device, to_pictures(field(spec, "pictures")),
                                       to_tables(field(spec, "tables")), std::move(options));
}

// [[Rcpp::export(rng = false)]]
std::vector<std::string> engine_list_subfolders(std::string folder) {
  return guarded([&] { return image::list_subfolders(folder); });
}

// [[Rcpp::export(rng = false)]]
std::vector<std::string> engine_list_images(std::string folder, bool follows_links) {
  return guarded([&] { return image::list_images(folder, follows_links); });
}

// The numbers from 1 to `count`, in an order that leaves R's own generator alone.
// [[Rcpp::export(rng = false)]]
std::vector<int> engine_permutation(int count, double seed) {
  std::vector<int> order(static_cast<std::size_t>(count));
  random_permutation(derive_key(static_cast<Key>(static_cast<Index>(seed)), Purpose::split, 0),
                     order);
  for (int& number : order) ++number;
  return order;
}

// Bytes with the dimensions channels, width and height.
// [[Rcpp::export(rng = false)]]
Rcpp::RawVector engine_load_image(std::string path, SEXP resizing, SEXP convert) {
  return guarded([&] {
    const image::Converter converter = to_converter(convert);
    const image::Raster raster =
        image::load_image(path, image::Resizing(to_config(resizing)), &converter).value();
    Rcpp::RawVector bytes =
        Rcpp::unwindProtect([&] { return Rf_allocVector(RAWSXP, length(raster.values)); });
    std::copy(raster.values.begin(), raster.values.end(), bytes.begin());
    bytes.attr("dim") = std::vector{raster.size.channels, raster.size.width, raster.size.height};
    return bytes;
  });
}

// The batch that training would take at `step`: its `x`, its `rows` from 1, and the `steps` used.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_image_batch(SEXP spec, double step, SEXP sample_shape) {
  return guarded([&] {
    const std::unique_ptr<Device> device = make_cpu_device(1, "");
    ImageOptions options;
    options.looks_ahead = false;
    const auto source = to_image_source(*device, spec, 0, std::move(options));
    source->start(static_cast<std::uint64_t>(step), 1);
    Shape shape = to_indices(sample_shape);
    shape.insert(shape.begin(), source->next());
    std::vector<int> rows = source->batch().rows;
    for (int& row : rows) ++row;
    return Rcpp::List::create(
        Rcpp::Named("x") = from_row_major(source->batch().values.data(), shape),
        Rcpp::Named("rows") = rows,
        Rcpp::Named("steps") = static_cast<double>(source->batches_taken()));
  });
}

// Reads every picture of a source that skips, which tells of those that are broken.
// [[Rcpp::export(rng = false)]]
void engine_read_images(SEXP spec) {
  guarded([&] {
    const std::unique_ptr<Device> device = make_cpu_device(1, "");
    const auto source = to_image_source(*device, spec, 0, {});
    source->start(0, 0);
    while (source->next() > 0) check_interrupt();
  });
}
