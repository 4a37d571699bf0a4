#include "db/drains.hpp"

#include "db/session.hpp"

namespace sortie::db {

void save_drain(Transaction& transaction, const Drain& drain) {
  execute(transaction, "INSERT OR REPLACE INTO drains VALUES (?, ?, ?)", drain.pool,
          drain.device.value_or(""), drain.reason);
}

void delete_drain(Transaction& transaction, const std::string& pool,
                  const std::optional<std::string>& device) {
  execute(transaction, "DELETE FROM drains WHERE pool = ?1 AND (?2 IS NULL OR device = ?2)", pool,
          device);
}

std::vector<Drain> all_drains(Session& session) {
  std::vector<Drain> drains;
  for (Query query{session, "SELECT pool, nullif(device, ''), reason FROM drains"}; query.step();)
    drains.push_back({query.text(0), query.maybe_text(1), query.text(2)});
  return drains;
}

}  // namespace sortie::db
