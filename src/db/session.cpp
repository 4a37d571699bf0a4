#include "db/session.hpp"

#include <SQLiteCpp/Column.h>
#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Statement.h>
#include <sqlite3.h>

#include "base/files.hpp"
#include "base/paths.hpp"

namespace sortie::db {

template <class Call>
auto Session::translating(Call call) {
  try {
    return call();
  } catch (const SQLite::Exception& failure) {
    const int code = failure.getErrorCode() & 0xFF;
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) throw damaged(failure.what());
    const int number = database_ ? sqlite3_system_errno(database_->getHandle()) : 0;
    const bool refused = code == SQLITE_IOERR || code == SQLITE_CANTOPEN;
    if (code == SQLITE_FULL || (refused && free_space(std::string{parent_of(path_)}).count < MiB)) {
      throw system_error("write", path_, ENOSPC);
    }
    if (refused && number != 0) throw system_error("use", path_, number);
    throw Error{Code::internal, fmt::format("{}: {}", printable(path_), failure.what())};
  }
}

Session::Session(std::string path) : path_(std::move(path)) {
  // Its count of memory takes a lock for each allocation. Only the first call has any effect.
  static const int configured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  static_cast<void>(configured);
  // Shared memory through a network disk is not safe, and "unix-excl" keeps it in this process.
  const char* vfs = on_network_disk(std::string{parent_of(path_)}) ? "unix-excl" : "";
  const int flags = SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE | SQLite::OPEN_NOMUTEX;
  translating([&] { database_ = std::make_unique<SQLite::Database>(path_, flags, 30'000, vfs); });
  sqlite3_db_config(database_->getHandle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
}

Session::~Session() = default;

void Session::script(const char* sql) {
  translating([&] { database_->exec(sql); });
}

bool Session::in_transaction() const { return sqlite3_get_autocommit(database_->getHandle()) == 0; }

void Session::set_checkpoint_on_close() {
  sqlite3_db_config(database_->getHandle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
}

Error Session::damaged(std::string_view detail) const {
  return Error{Code::damaged, fmt::format("the database {} is damaged ({}), and was left as it is",
                                          printable(path_), printable(detail))}
      .hint(
          "move it and state.db-wal aside, copy state.db and packs/ here from a backup, and run "
          "'sortie server start --adopt'; or move this folder aside to start afresh");
}

Query::Query(Session& session, const char* sql) : session_(session) {
  if (session.deferred_ != nullptr && sql != session.deferred_) {
    Query{session, session.deferred_}.step();
    session.deferred_ = nullptr;
  }
  auto& prepared = session.statements_[sql];
  if (!prepared) {
    session.translating(
        [&] { prepared = std::make_unique<SQLite::Statement>(*session.database_, sql); });
  }
  statement_ = prepared.get();
}

Query::~Query() { statement_->tryReset(); }

bool Query::step() {
  return session_.translating([&] { return statement_->executeStep(); });
}

bool Query::is_null(int column) const { return statement_->isColumnNull(column); }
int64_t Query::integer(int column) const { return statement_->getColumn(column).getInt64(); }
std::string Query::text(int column) const { return statement_->getColumn(column).getString(); }

void Query::bind(int64_t value) { statement_->bind(++bound_, value); }
void Query::bind(const std::string& text) { statement_->bind(++bound_, text); }
void Query::bind(std::nullopt_t /*null*/) { statement_->bind(++bound_); }
void Query::bind(const Digest& digest) {
  statement_->bind(++bound_, digest.bytes().data(), static_cast<int>(Digest::size));
}

}  // namespace sortie::db
