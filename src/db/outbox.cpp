#include "db/outbox.hpp"

#include "db/session.hpp"

namespace sortie::db {

void insert_letter(Transaction& transaction, const Letter& letter) {
  execute(transaction,
          "INSERT INTO outbox (target, subject, body, project, job, tries, due) VALUES (?, ?, ?, "
          "?, ?, 0, ?)",
          letter.target, letter.subject, letter.body, letter.project, letter.job, now());
}

std::optional<Letter> next_letter(Session& session) {
  Query query{session,
              "SELECT id, target, subject, body, project, job, tries, due FROM outbox ORDER BY "
              "due, id LIMIT 1"};
  if (!query.step()) return std::nullopt;
  return Letter{query.integer(0),
                query.text(1),
                query.text(2),
                query.text(3),
                query.is_null(4) ? std::nullopt : std::optional{ProjectId{query.integer(4)}},
                query.is_null(5) ? std::nullopt : std::optional{JobId{query.integer(5)}},
                query.integer(6),
                query.time(7)};
}

void postpone_letter(Transaction& transaction, const Letter& letter, TimePoint due) {
  execute(transaction,
          "UPDATE outbox SET tries = tries + 1, due = ?1 WHERE target = ?2 AND due < ?1", due,
          letter.target);
}

void delete_letter(Transaction& transaction, int64_t id) {
  execute(transaction, "DELETE FROM outbox WHERE id = ?", id);
}

}  // namespace sortie::db
