#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>

#include "base/clock.hpp"
#include "base/digest.hpp"
#include "base/error.hpp"

namespace SQLite {
// Of a row of `jobs`: one whose attempt waits in an engine counts as queued.
#define SHOWN_STATE                                                                           \
  "iif(active AND json_extract(status, '$.in_engine_queue'), 'queued', json_extract(status, " \
  "'$.state'))"

class Database;
class Statement;
}  // namespace SQLite

// For this folder alone.
namespace sortie::db {

// One connection, for one thread at a time. SQLite's errors come out as Error.
class Session {
 public:
  explicit Session(std::string path);
  ~Session();

  // Several statements, without parameters.
  void script(const char* sql);
  // No Query runs until this statement has, and without one it never does.
  void defer(const char* sql) { deferred_ = sql; }
  // Returns whether there was one that had not run.
  bool forget_deferred() { return std::exchange(deferred_, nullptr) != nullptr; }
  bool in_transaction() const;
  // Whether closing folds the write-ahead log into the file. It does not at first.
  void set_checkpoint_on_close();
  Error damaged(std::string_view detail) const;

 private:
  friend class Query;
  template <class Call>
  auto translating(Call call);

  std::string path_;
  const char* deferred_ = nullptr;
  std::unique_ptr<SQLite::Database> database_;
  std::unordered_map<const char*, std::unique_ptr<SQLite::Statement>> statements_;
};

// One run of a statement. `sql` is a literal: it is prepared once, and known by its address.
class Query {
 public:
  template <class... Values>
  Query(Session& session, const char* sql, const Values&... values) : Query(session, sql) {
    (bind(values), ...);
  }
  Query(Session& session, const char* sql);
  Query(const Query&) = delete;
  ~Query();

  // Whether there is a further row.
  bool step();
  bool is_null(int column) const;
  int64_t integer(int column) const;
  std::string text(int column) const;
  std::optional<std::string> maybe_text(int column) const {
    return is_null(column) ? std::nullopt : std::optional{text(column)};
  }
  std::optional<TimePoint> maybe_time(int column) const {
    return is_null(column) ? std::nullopt : std::optional{time(column)};
  }
  Digest digest(int column) const { return Digest::from_bytes(text(column)); }
  TimePoint time(int column) const { return TimePoint{Duration{integer(column)}}; }

 private:
  void bind(int64_t value);
  void bind(const std::string& text);
  void bind(const Digest& digest);
  void bind(TimePoint time) { bind(time.time_since_epoch().count()); }
  void bind(std::nullopt_t);
  template <class Counted>
    requires requires(Counted counted) { counted.count + Counted::scale; }
  void bind(Counted counted) {
    bind(counted.count);
  }
  template <class Value>
  void bind(const std::optional<Value>& value) {
    value ? bind(*value) : bind(std::nullopt);
  }

  Session& session_;
  SQLite::Statement* statement_;
  int bound_ = 0;
};

template <class... Values>
void execute(Session& session, const char* sql, const Values&... values) {
  Query{session, sql, values...}.step();
}

// The first column of the first row.
template <class... Values>
std::optional<int64_t> query_integer(Session& session, const char* sql, const Values&... values) {
  Query query{session, sql, values...};
  if (!query.step() || query.is_null(0)) return std::nullopt;
  return query.integer(0);
}

// Returns the new row's id.
template <class... Values>
int64_t insert(Session& session, const char* sql, const Values&... values) {
  execute(session, sql, values...);
  return query_integer(session, "SELECT last_insert_rowid()").value_or(0);
}

}  // namespace sortie::db
