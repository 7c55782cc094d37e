// Batches from tables that are in the host's memory.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "data/source.h"
#include "data/uploader.h"

namespace minnow {

// Copies of whole tables on a device: one for each table, however many sources read it. For one
// thread at a time.
class TableStore {
 public:
  // Null if the table is sparse, or there is no room for it.
  Floats keep(const std::shared_ptr<const Table>& table, Pool& pool, Uploader& uploader,
              const std::string& owner);

  // No source may be using a copy.
  void clear() { copies_.clear(); }

 private:
  std::map<std::shared_ptr<const Table>, Buffer> copies_;
};

struct TableOptions {
  Index first_row = 0;
  Index rows = 0;
  Index batch_size = 32;
  std::optional<Key> shuffle_seed = {};
  int threads = 1;
  std::string owner = {};
  std::vector<std::int32_t> listed_rows = {};  // if any, in place of `first_row` and `rows`
  std::shared_ptr<TableStore> store = {};      // to share copies with other sources
};

std::unique_ptr<BatchSource> make_table_source(Device& device, Tables tables, TableOptions options);

// Each call of `produce` gives the tables of one batch, which stay valid until the next call. It
// gives none at the end of a pass.
std::unique_ptr<BatchSource> make_generator_source(Device& device, std::function<Tables()> produce);

}  // namespace minnow
