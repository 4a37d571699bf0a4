#include "db/identity.hpp"

#include "db/accounts.hpp"
#include "db/session.hpp"

namespace sortie::db {

Identity ensure_identity(Transaction& transaction, const std::string& administrator) {
  const Owner first{{1}, {1}};
  if (!query_integer(transaction, "SELECT 1 FROM server")) {
    execute(transaction, "INSERT INTO server (id, store_id) VALUES (?, ?)", ServerId::make().str(),
            random_hex(8));
    insert_user(transaction, {.name = administrator, .admin = true, .created_at = now()});
  }
  Query query{transaction,
              "SELECT id, former, former_home, store_id, store, former_store FROM server"};
  query.step();
  Identity identity{
      .server = ServerId::parse(query.text(0)), .administrator = first, .store_id = query.text(3)};
  if (!query.is_null(1))
    identity.former = {ServerId::parse(query.text(1)), query.text(2), query.text(5)};
  if (!query.is_null(4)) identity.store = query.text(4);
  return identity;
}

void save_store(Transaction& transaction, const std::string& store) {
  execute(transaction, "UPDATE server SET store = ?", store);
}

bool uses_store(Session& session) {
  return query_integer(session,
                       "SELECT EXISTS (SELECT 1 FROM packs) OR EXISTS (SELECT 1 FROM runs)") == 1;
}

int64_t store_generation(Session& session) {
  return query_integer(session, "SELECT generation FROM server").value_or(0);
}

void advance_store_generation(Transaction& transaction) {
  execute(transaction, "UPDATE server SET generation = generation + 1");
}

int64_t additions(Session& session) {
  return query_integer(session, "SELECT sum(seq) FROM sqlite_sequence").value_or(0);
}

void become_backup(Transaction& transaction, const std::string& original_home) {
  execute(
      transaction,
      "UPDATE server SET former = id, former_store = store, former_home = ?, id = ?, store = ''",
      original_home, ServerId::make().str());
  execute(transaction,
          "UPDATE jobs SET held = 1 WHERE active OR id IN (SELECT job FROM runs WHERE secret IS "
          "NOT NULL)");
  execute(transaction, "DELETE FROM outbox");
}

// Clients remember what they sent to the former server, of which this one may have less.
void adopt_former(Transaction& transaction) {
  execute(transaction, "UPDATE server SET id = former, former = NULL, former_home = NULL");
  execute(transaction, "UPDATE jobs SET held = 0 WHERE held");
  advance_store_generation(transaction);
}

}  // namespace sortie::db
