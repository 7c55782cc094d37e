// Calls about devices: which there are, their memory, and proof that they work.
#include "r_devices.h"

#include <map>
#include <numeric>

#include "cpu/cpu_device.h"
#include "cuda/cuda_device.h"
#include "cuda/gpus.h"
#include "cuda/kernel_image.h"
#include "cuda/libraries.h"
#include "cuda/readings.h"
#include "train/fused_plans.h"
#include "train/verify.h"

using namespace minnow;
using namespace minnow::r;
using Rcpp::Named;

namespace {

Pool& pool_of(int ordinal) { return ordinal < 0 ? cpu_pool() : cuda_pool(ordinal); }

std::size_t to_limit(double bytes) {
  return bytes < 0x1p63 ? static_cast<std::size_t>(bytes) : Pool::kNoLimit;
}

Rcpp::List from_entries(const std::vector<LedgerEntry>& entries) {
  std::vector<std::string> owners;
  std::vector<std::string> kinds;
  std::vector<double> bytes;
  for (const LedgerEntry& entry : entries) {
    owners.push_back(entry.owner);
    kinds.push_back(entry.kind);
    bytes.push_back(static_cast<double>(entry.bytes));
  }
  return Rcpp::List::create(Named("owner") = owners, Named("kind") = kinds, Named("bytes") = bytes);
}

// The text of the error that `action` throws, or "". A process that has loaded nothing but this
// library can't raise our conditions.
template <class Action>
std::string problem_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

Buffer upload_table(Device& device, const Table& table) {
  std::vector<std::int32_t> rows(static_cast<std::size_t>(table.rows()));
  std::iota(rows.begin(), rows.end(), 0);
  std::vector<float> values(static_cast<std::size_t>(table.rows() * table.width()));
  table.read(rows.data(), table.rows(), values.data());
  Buffer buffer =
      device.pool().allocate(bytes_of<float>(length(values)), "device_matmul()", "data");
  device.upload(buffer.as<float>(), values.data(), length(values));
  return buffer;
}

CudaOptions to_cuda_options(SEXP device) {
  const auto listener = [device](const char* name) -> std::function<void()> {
    if (Rf_isNull(field(device, name))) return {};
    return [function = Rcpp::Function(field(device, name))] { function(); };
  };
  const auto is_set = [device](const char* name) { return Rf_asLogical(field(device, name)) == 1; };
  CudaOptions options{
      is_set("cublas"), {}, listener("on_slow_compile"), listener("on_no_room_for_cublas")};
  options.uses_graphs = is_set("graphs");
  options.allows_tf32 = is_set("tf32");
  return options;
}

// Each GPU's lock, by UUID.
std::map<std::string, platform::Lock> claims;

}  // namespace

std::unique_ptr<Device> minnow::r::to_device(SEXP device) {
  return to_device(device, static_cast<int>(to_index(field(device, "threads"))));
}

std::unique_ptr<Device> minnow::r::to_device(SEXP device, int threads) {
  const auto ordinal = static_cast<int>(to_index(field(device, "ordinal")));
  if (ordinal >= 0) return make_cuda_device(ordinal, to_cuda_options(device));
  return make_cpu_device(threads, Rcpp::as<std::string>(field(device, "simd")));
}

// None of this starts CUDA.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_cuda_state() {
  const cuda::KernelImage image = cuda::kernel_image();
  const std::optional<std::string> visible = cuda::visible_devices_at_start();
  return Rcpp::List::create(
      Named("toolkit") = image.bytes == nullptr ? "" : cuda::version_text(image.toolkit_version),
      Named("architectures") = image.architectures, Named("started") = cuda::started(),
      Named("inherited") = cuda::inherited(),
      Named("visible_devices") = visible ? Rcpp::String(*visible) : Rcpp::String(NA_STRING));
}

// [[Rcpp::export(rng = false)]]
bool engine_has_driver() { return cuda::has_driver(); }

// Starts CUDA if it can.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_list_gpus() {
  Rcpp::List gpus;
  std::vector<double> shared_bytes;
  const std::string problem = problem_of([&] {
    for (const cuda::Gpu& gpu : cuda::list_gpus()) {
      shared_bytes.push_back(static_cast<double>(gpu.shared_bytes));
      gpus.push_back(
          Rcpp::List::create(Named("description") = gpu.description,
                             Named("memory_total") = static_cast<double>(gpu.memory_bytes),
                             Named("compute_capability") = gpu.capability / 10.0,
                             Named("uuid") = gpu.uuid, Named("pci_bus_id") = gpu.bus_id));
    }
  });
  return Rcpp::List::create(Named("gpus") = gpus, Named("shared_bytes") = shared_bytes,
                            Named("problem") = problem, Named("path") = cuda::driver_path(),
                            Named("driver") = cuda::version_text(cuda::driver_version()));
}

// [[Rcpp::export(rng = false)]]
Rcpp::List engine_read_gpus(std::vector<std::string> uuids) {
  Rcpp::List readings;
  for (const cuda::Reading& reading : cuda::read_gpus(uuids)) {
    Logs processes;
    for (const auto& process : reading.processes) {
      processes.emplace_back(std::to_string(std::llround(process.id)), process.bytes);
    }
    const Logs values{{"index", reading.index},
                      {"memory_used", reading.used_bytes},
                      {"memory_free", reading.free_bytes},
                      {"load", reading.load_percent},
                      {"temperature", reading.celsius},
                      {"power", reading.watts}};
    readings.push_back(Rcpp::List::create(Named("values") = from_logs(values),
                                          Named("processes") = from_logs(processes)));
  }
  return readings;
}

// The `problem` that stops the GPU being used, or "". If cuBLAS was sought, `cublas` says whether
// it started, and `note` gives its file or the reason.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_try_gpu(SEXP where) {
  bool has_blas = false;
  std::string note;
  const std::string problem = problem_of([&] {
    const std::unique_ptr<Device> device = to_device(where);
    device->warm_up();
    device->wait();
    if (!to_cuda_options(where).wants_blas) return;
    const cuda::CuBlas& blas = cuda_blas(narrow(to_index(field(where, "ordinal"))));
    has_blas = blas.is_open();
    note = blas.note();
  });
  return Rcpp::List::create(Named("problem") = problem, Named("cublas") = has_blas,
                            Named("note") = note);
}

// [[Rcpp::export(rng = false)]]
bool engine_is_gpu_open(int ordinal) { return is_gpu_open(ordinal); }

// Whether this process has the GPU's claim, which tells other sessions to look elsewhere first.
// [[Rcpp::export(rng = false)]]
bool engine_claim_gpu(std::string uuid, bool wanted) {
  const auto held = claims.find(uuid);
  if (!wanted && held != claims.end()) {
    platform::unlock(held->second);
    claims.erase(held);
  } else if (wanted && held == claims.end()) {
    if (const auto lock = platform::try_lock("minnow-" + uuid)) claims[uuid] = *lock;
  }
  return claims.count(uuid) > 0;
}

// [[Rcpp::export(rng = false)]]
void engine_clear() {
  cpu_pool().trim();
  close_idle_gpus();
  for (const auto& claim : claims) platform::unlock(claim.second);
  claims.clear();
}

// [[Rcpp::export(rng = false)]]
void engine_configure_pool(int ordinal, bool grows, double limit) {
  pool_of(ordinal).set_growth(grows);
  pool_of(ordinal).set_limit(to_limit(limit));
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector engine_memory_use(int ordinal) {
  const MemoryUse use = pool_of(ordinal).use();
  return from_logs({{"current", use.current}, {"peak", use.peak}, {"reserved", use.reserved}});
}

// [[Rcpp::export(rng = false)]]
double engine_memory_room(int ordinal) {
  return guarded([ordinal] { return static_cast<double>(pool_of(ordinal).room()); });
}

// [[Rcpp::export(rng = false)]]
void engine_reset_peak(int ordinal) { pool_of(ordinal).reset_peak(); }

// [[Rcpp::export(rng = false)]]
Rcpp::List engine_ledger(int ordinal) { return from_entries(pool_of(ordinal).ledger()); }

// The memory that a batch takes, the multiplications in its matmuls, and whether it is fused or
// could be batched.
// For a GPU, `gpu` is a list of a block's `shared_bytes`, `capability`, `limit` and `cublas`.
// [[Rcpp::export(rng = false)]]
Rcpp::List engine_estimate(SEXP spec, double rows, SEXP gpu) {
  return guarded([&] {
    const bool on_gpu = TYPEOF(gpu) == VECSXP;
    const Index shared_bytes = on_gpu ? to_index(field(gpu, "shared_bytes")) : 0;
    const Model model = to_model(spec);
    const BatchKind batch{fullest_mode(model), static_cast<Index>(rows), true};
    const Plan plan = make_plan(model, batch);
    const auto fused = FusedPlans::fit(model, {batch}, static_cast<std::size_t>(shared_bytes));
    std::vector<LedgerEntry> entries;
    const auto add = [&](const char* kind, std::size_t bytes) {
      if (bytes > 0) entries.push_back({model.name, kind, Pool::padded(bytes)});
    };
    if (fused) {
      add("weights", fused->image_bytes());
      add("metrics", fused->report_bytes());
      add("steps", fused->queue_bytes);
    } else {
      for (const RegionSize& size : all_regions(model, plan)) add(size.kind, size.bytes);
    }
    if (on_gpu && !fused) {
      const std::size_t limit = to_limit(Rf_asReal(field(gpu, "limit")));
      const int capability = narrow(to_index(field(gpu, "capability")));
      entries.push_back({"minnow", "scratch",
                         cuda_device_bytes(capability, limit, to_cuda_options(gpu).wants_blas)});
    }
    return Rcpp::List::create(
        Named("memory") = from_entries(entries), Named("work") = multiplications_in(plan),
        Named("fused") = fused.has_value(), Named("batched") = is_batchable(model, batch, plan));
  });
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector engine_multiply(SEXP where, SEXP factors) {
  return guarded([&] {
    const Tables tables = to_tables(factors);
    const Shape shape{tables[0]->rows(), tables[1]->width()};
    std::vector<float> values(static_cast<std::size_t>(element_count(shape)));
    const std::unique_ptr<Device> device = to_device(where);
    device->warm_up();
    const Buffer a = upload_table(*device, *tables[0]);
    const Buffer b = upload_table(*device, *tables[1]);
    const Buffer c =
        device->pool().allocate(bytes_of<float>(length(values)), "device_matmul()", "activations");
    device->run_one(op::MatMul{a.as<float>(), b.as<float>(), c.as<float>(), shape[0], shape[1],
                               tables[0]->width()});
    device->download(values.data(), c.as<float>(), length(values));
    return from_row_major(values.data(), shape);
  });
}

// The error of each operation, or NA for one that no model has.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector engine_verify(SEXP where, Rcpp::List specs, int rows) {
  return guarded([&] {
    const std::unique_ptr<Device> reference = make_cpu_device(1, "baseline");
    const std::unique_ptr<Device> candidate = to_device(where);
    DeviceErrors errors;
    compare_primitives(*reference, *candidate, errors);
    for (SEXP spec : specs) compare_devices(*reference, *candidate, to_model(spec), rows, errors);
    Logs listed;
    for (const std::string& name : verified_names()) {
      listed.emplace_back(name, errors.count(name) > 0 ? errors[name] : NA_REAL);
    }
    return from_logs(listed);
  });
}
