#include "data/table_store.h"

namespace minnow {

Floats TableStore::keep(const std::shared_ptr<const Table>& table, Pool& pool, Uploader& uploader,
                        const std::string& owner) {
  if (const auto kept = copies_.find(table); kept != copies_.end()) return kept->second.as<float>();
  if (!table->dense()) return {};
  Buffer copy =
      pool.allocate_if_room(bytes_of<float>(table->rows() * table->width()), owner, "data");
  if (copy.bytes() == 0) return {};
  uploader.send(*table, row_sequence(0, table->rows()).data(), table->rows(), copy.as<float>());
  return copies_.emplace(table, std::move(copy)).first->second.as<float>();
}

}  // namespace minnow
