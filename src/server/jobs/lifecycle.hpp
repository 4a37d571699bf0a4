#pragma once

#include "db/jobs.hpp"
#include "db/runs.hpp"
#include "server/jobs/board.hpp"
#include "server/jobs/changes.hpp"

namespace sortie {

// Moves jobs from state to state, in the database and on the board together.
class Lifecycle {
 public:
  // Tells a pool that what is recorded for it has changed.
  using Poke = std::function<void(const std::string& pool)>;

  // One atomic step. Its callers refuse what they must before they use the board.
  class Step {
   public:
    db::Transaction& transaction() { return transaction_; }
    // From here on, a failure makes the board be read again from the database.
    Board& board();

    // Saves the job's status, and wakes those who follow it.
    void save(const db::JobRow& job);
    void move(db::JobRow& job, State state, Reason reason);
    // For a job that is queued in the database.
    void enqueue(const db::JobRow& job);
    // Ends the job, and with it those that needed it to succeed.
    void finish(db::JobRow& job, const Verdict& verdict);
    // Ends the job or queues it again, as the run's ending says. The caller saves the run.
    void conclude(db::JobRow& job, db::Run& run);
    // Stops waiting for anything from the run: its pool then removes what is left of it.
    void abandon(const db::JobRow& job, db::Run& run);
    void announce(JobId job);
    void poke(const std::string& pool);

   private:
    friend class Lifecycle;
    Step(Lifecycle& lifecycle, db::Transaction& transaction)
        : lifecycle_(lifecycle), transaction_(transaction) {}
    void end(db::JobRow& job, const Verdict& verdict);
    void load();
    void start(JobId id, std::vector<Device> devices);
    void add_live(const db::JobRow& job, const db::Run& run);

    Lifecycle& lifecycle_;
    db::Transaction& transaction_;
    bool uses_board_ = false;
  };

  Lifecycle(db::Database& database, Board& board, Changes& changes, Poke poke)
      : database_(database), board_(board), changes_(changes), poke_(std::move(poke)) {}

  // Runs `work`, starts the jobs that then can, and returns once all of that is durable. As for any
  // change of the database, `work` may run twice.
  void step(const std::function<void(Step&)>& work);

 private:
  db::Database& database_;
  Board& board_;
  Changes& changes_;
  Poke poke_;
  bool board_current_ = false;
};

// What a runner presents: it names its run, and proves that it belongs there.
std::string runner_token(const db::Run& run);
// The open run that a token belongs to.
std::optional<db::Run> run_of_token(db::Session& session, std::string_view token);

}  // namespace sortie
