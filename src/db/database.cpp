#include "db/database.hpp"

#include <unistd.h>

#include "base/files.hpp"
#include "base/paths.hpp"
#include "db/schema.hpp"
#include "db/session.hpp"

namespace sortie::db {
namespace {

constexpr int64_t full_reserve = 4 * MiB;
constexpr int64_t reserve_step = 256 * KiB;
constexpr size_t most_idle_readers = 4;

std::string reserve_path(const std::string& database) { return database + "-reserve"; }

bool worth_checking(const std::string& path) {
  // A write-ahead log that is left over tells of a crash. Without one, a large file is trusted,
  // since reading it all would delay the command that starts the server.
  const auto file = status_at(AT_FDCWD, path);
  return !file || file->st_size <= 256 * MiB || exists(path + "-wal");
}

void check_integrity(Session& session) {
  Query check{session, "PRAGMA quick_check(1)"};
  if (check.step() && check.text(0) != "ok") {
    const std::string report = check.text(0);
    throw session.damaged(split(trim(report), '\n').back());
  }
  // That looks at the pages' structure, and not at the long values that fill whole pages.
  if (query_integer(session, "PRAGMA user_version") != std::ssize(schema_steps())) return;
  const auto garbled = query_integer(
      session,
      "SELECT 1 FROM jobs WHERE NOT json_valid(spec) OR NOT json_valid(status) UNION ALL "
      "SELECT 1 FROM environments WHERE NOT json_valid(inherited) UNION ALL "
      "SELECT 1 FROM runs WHERE NOT json_valid(summary)");
  if (garbled) throw session.damaged("the record of a job is garbled");
}

void run_all(std::vector<std::function<void()>>& functions) {
  for (const auto& function : std::exchange(functions, {})) function();
}

}  // namespace

struct Database::Waiting {
  const std::function<void(Transaction&)>& change;
  Transaction transaction;
  std::exception_ptr failure;
  bool done = false;

  void fail() {
    failure = std::current_exception();
    transaction.effects_.clear();
    run_all(transaction.undos_);
  }
};

Database::Database(std::string path) : path_(std::move(path)) {
  const bool fresh = !exists(path_);
  if (const auto reserve = status_at(AT_FDCWD, reserve_path(path_))) reserve_ = reserve->st_size;
  if (free_space(std::string{parent_of(path_)}).count < reserve_step) spend_reserve();
  // The reserve is made after the first commit.
  const bool emptied = !fresh && read_file(path_, 1) == "" && exists(reserve_path(path_));
  writer_ = std::make_unique<Session>(path_);
  if (emptied) throw writer_->damaged("it is empty");
  if (worth_checking(path_)) check_integrity(*writer_);
  writer_->script(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
      "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -4096; PRAGMA journal_size_limit = "
      "16777216");
  migrate(*writer_, schema_steps());
  writer_->set_checkpoint_on_close();
  if (fresh) sync_folder(std::string{parent_of(path_)});
  refill_reserve();
}

Database::~Database() = default;

void Database::write(const std::function<void(Transaction&)>& change) {
  Waiting own{change, Transaction{*writer_}};
  std::unique_lock lock{mutex_};
  waiting_.push_back(&own);
  turn_.wait(lock, [&] { return own.done || !writing_; });
  if (!own.done) {
    writing_ = true;
    const std::vector<Waiting*> batch = std::exchange(waiting_, {});
    lock.unlock();
    commit(batch);
    lock.lock();
    for (Waiting* each : batch) each->done = true;
    writing_ = false;
    turn_.notify_all();
  }
  lock.unlock();
  if (own.failure) std::rethrow_exception(own.failure);
}

void Database::commit(const std::vector<Waiting*>& batch) {
  while (true) {
    try {
      try_commit(batch);
      break;
    } catch (const std::exception& failure) {
      writer_->forget_deferred();
      for (Waiting* each : batch) each->fail();
      try {
        if (writer_->in_transaction()) execute(*writer_, "ROLLBACK");
      } catch (const Error&) {
        // The next BEGIN fails, and this is tried again.
      }
      if (as_error(failure).code() != Code::no_space || !spend_reserve()) return;
    }
  }
  for (Waiting* each : batch) run_all(each->transaction.effects_);
}

void Database::try_commit(const std::vector<Waiting*>& batch) {
  // One that is alone needs no savepoint, and many touch only memory.
  if (batch.size() == 1 && !writer_->in_transaction()) {
    batch[0]->failure = nullptr;
    writer_->defer("BEGIN IMMEDIATE");
    batch[0]->change(batch[0]->transaction);
    if (!writer_->forget_deferred()) execute(*writer_, "COMMIT");
    return;
  }
  execute(*writer_, "BEGIN IMMEDIATE");
  for (Waiting* each : batch) {
    each->failure = nullptr;
    execute(*writer_, "SAVEPOINT change");
    try {
      each->change(each->transaction);
    } catch (const std::exception& failure) {
      if (!writer_->in_transaction() || as_error(failure).code() == Code::no_space) throw;
      each->fail();
      execute(*writer_, "ROLLBACK TO change");
    }
    execute(*writer_, "RELEASE change");
  }
  execute(*writer_, "COMMIT");
}

std::shared_ptr<Session> Database::begin_read() {
  std::unique_ptr<Session> session;
  if (const std::scoped_lock lock{mutex_}; !idle_readers_.empty()) {
    session = std::move(idle_readers_.back());
    idle_readers_.pop_back();
  }
  if (!session) {
    session = std::make_unique<Session>(path_);
    session->script(
        "PRAGMA query_only = ON; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -1024");
  }
  execute(*session, "BEGIN");
  return {session.release(), [this](Session* used) {
            std::unique_ptr<Session> owned{used};
            try {
              execute(*owned, "ROLLBACK");
            } catch (const Error&) {
              return;
            }
            const std::scoped_lock lock{mutex_};
            if (idle_readers_.size() < most_idle_readers) idle_readers_.push_back(std::move(owned));
          }};
}

void Database::check() { read(check_integrity); }

void Database::copy_to(const std::string& path) const {
  Session session{path_};
  execute(session, "VACUUM INTO ?", path);
}

bool Database::spend_reserve() {
  const std::scoped_lock lock{reserve_mutex_};
  if (reserve_ == 0) return false;
  reserve_ = std::max<int64_t>(0, reserve_ - reserve_step);
  return truncate(reserve_path(path_).c_str(), reserve_) == 0;
}

void Database::refill_reserve() {
  const std::scoped_lock lock{reserve_mutex_};
  if (reserve_ >= full_reserve) return;
  if (free_space(std::string{parent_of(path_)}).count < 2 * full_reserve) return;
  const Fd file = try_open(AT_FDCWD, reserve_path(path_), O_WRONLY | O_CREAT);
  if (file && posix_fallocate(file.get(), 0, full_reserve) == 0) reserve_ = full_reserve;
}

}  // namespace sortie::db
