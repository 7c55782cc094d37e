#include "r_images.h"

#include <cstring>

#include "cpu/cpu_device.h"
#include "image/files.h"
#include "image/folder.h"

using namespace minnow;
using namespace minnow::r;

namespace {

template <class Raster>
Raster to_raster(SEXP bytes, const Shape& extents) {
  Raster raster;
  raster.allocate(extents[2], extents[1], 4);
  std::memcpy(raster.values.data(), RAW(bytes), raster.values.size() * sizeof raster.values[0]);
  return raster;
}

// `convert(path, format, deep)` gives the bytes of RGBA pixels as an array of bytes, width and
// height, or else the reason as text. `on_loss(path, number)` hears of a Loss, counted from 1.
image::Owner to_owner(SEXP convert, SEXP on_loss) {
  const auto converter = [call = Rcpp::Function(convert)](const std::string& path,
                                                          image::Format format,
                                                          bool deep) -> image::AnyRaster {
    const Rcpp::RObject result = call(path, image::name_of(format), deep);
    if (TYPEOF(result) != RAWSXP) throw image::Unreadable(Rcpp::as<std::string>(result));
    const Shape extents = to_indices(Rf_getAttrib(result, R_DimSymbol));
    if (extents.size() != 3 || extents[0] != (deep ? 8 : 4)) {
      throw image::Unreadable("It has no RGBA pixels.");
    }
    if (deep) return to_raster<image::DeepRaster>(result, extents);
    return to_raster<image::Raster>(result, extents);
  };
  const auto tell = [call = Rcpp::Function(on_loss)](const std::string& path, image::Loss loss) {
    call(path, static_cast<int>(loss) + 1);
  };
  return {converter, tell, check_interrupt};
}

// With the dimensions channels, width and height.
template <class Vector, class Raster>
SEXP from_raster(const Raster& raster, SEXPTYPE type) {
  Vector values = Rcpp::unwindProtect([&] { return Rf_allocVector(type, length(raster.values)); });
  raster.write(values.begin());
  values.attr("dim") = std::vector{raster.size.channels, raster.size.width, raster.size.height};
  return values;
}

std::shared_ptr<const Images> to_images(SEXP images) {
  if (SEXP table = field(images, "table"); !Rf_isNull(table)) {
    const Rcpp::IntegerVector size(field(table, "shape"));
    return std::make_shared<TableImages>(to_table(table), ImageSize{size[0], size[1], size[2]});
  }
  return std::make_shared<image::FileImages>(
      Rcpp::as<std::vector<std::string>>(field(images, "paths")),
      image::Resizing(to_config(field(images, "resizing"))), Rcpp::as<bool>(field(images, "deep")),
      to_owner(field(images, "convert"), field(images, "on_loss")));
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
  options.repeats_images = settings.flag("repeats_images");
  options.workers = static_cast<int>(settings.integer("workers"));
  if (SEXP listener = field(spec, "on_skip"); !Rf_isNull(listener)) {
    options.on_skip = [tell = Rcpp::Function(listener)](Index number, const std::string& reason) {
      tell(static_cast<double>(number + 1), reason);
    };
  }
  return std::make_unique<ImageSource>(device, to_images(field(spec, "images")),
                                       to_tables(field(spec, "tables")), std::move(options));
}

// [[Rcpp::export(rng = false)]]
std::vector<std::string> engine_list_subfolders(std::string folder) {
  return guarded([&] { return image::list_subfolders(folder); });
}

// [[Rcpp::export(rng = false)]]
Rcpp::List engine_scan_folder(std::string folder, bool enters_folders, bool follows_links,
                              bool keeps_clutter) {
  return guarded([&] {
    const image::FolderScan found =
        image::scan_folder(folder, {enters_folders, follows_links, keeps_clutter, check_interrupt});
    return Rcpp::List::create(Rcpp::Named("images") = found.images,
                              Rcpp::Named("foreign") = found.foreign,
                              Rcpp::Named("links") = found.links);
  });
}

// Whether any of the images has more than 8 bits for each value.
// [[Rcpp::export(rng = false)]]
bool engine_has_deep_image(std::vector<std::string> paths) {
  return std::any_of(paths.begin(), paths.end(), image::is_deep);
}

// Hashes that a double holds exactly.
// [[Rcpp::export(rng = false)]]
std::vector<double> engine_hash_texts(std::vector<std::string> texts) {
  std::vector<double> hashes(texts.size());
  std::transform(texts.begin(), texts.end(), hashes.begin(), [](const std::string& text) {
    return static_cast<double>(std::hash<std::string>()(text) >> 11U);
  });
  return hashes;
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

// Bytes, or for a deep image, doubles.
// [[Rcpp::export(rng = false)]]
SEXP engine_load_image(std::string path, SEXP resizing, SEXP convert, SEXP on_loss) {
  return guarded([&] {
    const image::Owner owner = to_owner(convert, on_loss);
    const image::Loaded loaded =
        image::load_image(path, image::Resizing(to_config(resizing)), &owner).value();
    for (const image::Loss loss : loaded.losses) owner.on_loss(path, loss);
    if (const auto* bytes = std::get_if<image::Raster>(&loaded.raster)) {
      return from_raster<Rcpp::RawVector>(*bytes, RAWSXP);
    }
    return from_raster<Rcpp::NumericVector>(std::get<image::DeepRaster>(loaded.raster), REALSXP);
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

// Reads every image of a source that skips, which tells of those that are broken.
// [[Rcpp::export(rng = false)]]
void engine_read_images(SEXP spec) {
  guarded([&] {
    const std::unique_ptr<Device> device = make_cpu_device(1, "");
    const auto source = to_image_source(*device, spec, 0, {});
    source->start(0, 0);
    while (source->next() > 0) check_interrupt();
  });
}
