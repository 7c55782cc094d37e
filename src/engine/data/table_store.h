// Copies of whole tables on a device: one for each table, however many sources read it.
#pragma once

#include <map>

#include "data/uploader.h"

namespace minnow {

// For one thread at a time.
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

}  // namespace minnow
