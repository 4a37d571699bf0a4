#include "db/objects.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "db/session.hpp"

// Digests are random, so a pack of many objects would rewrite most pages of a large `objects`. Its
// rows go to the small `fresh_objects` instead, and it moves on those in one slice of all digests,
// which are neighbours in `objects`. The next pack takes the next slice.
namespace sortie::db {
namespace {

constexpr int64_t first_bytes = 256;  // that a digest can have
// Below either of these, the detour costs more than it saves.
constexpr int64_t large_index = 100'000;
constexpr int64_t large_pack = 512;

int64_t insert_pack_row(Transaction& transaction, const Pack& pack) {
  return insert(transaction,
                "INSERT INTO packs (project, name, size, created_at, lease) VALUES (?, ?, ?, ?, ?)",
                pack.project, pack.name, pack.size, pack.created_at, pack.lease);
}

// From the first three columns: size, count and kind.
Ref read_ref(const Query& query, const Digest& digest) {
  return {digest, query.integer(0), query.integer(1), static_cast<ObjectKind>(query.integer(2))};
}

Digest digest_from(int64_t first_byte, char others) {
  return Digest::from_bytes(static_cast<char>(first_byte) + std::string(Digest::size - 1, others));
}

// A pack rewrites one slice of `objects`, and all the fresh rows, which are those of half as many
// packs as there are slices. This makes the sum least. With one slice, nothing is gained.
int64_t slices_for(Session& session, ProjectId project, int64_t arriving) {
  if (arriving < large_pack) return 1;
  const auto sample =
      query_integer(session, "SELECT count(*) FROM objects WHERE project = ? AND digest < ?",
                    project, digest_from(1, '\0'));
  const int64_t held = sample.value_or(0) * first_bytes;
  if (held < large_index) return 1;
  const auto best = static_cast<uint64_t>(std::sqrt(2 * held / arriving));
  // A power of two, so that packs of about the same size agree on it.
  return std::clamp(static_cast<int64_t>(std::bit_floor(best)), int64_t{1}, first_bytes);
}

void settle_slice(Transaction& transaction, int64_t slice, int64_t slices) {
  const int64_t width = first_bytes / slices;
  const Digest first = digest_from(slice * width, '\0');
  const Digest last = digest_from((slice + 1) * width - 1, '\xFF');
  execute(transaction,
          "INSERT INTO objects SELECT * FROM fresh_objects WHERE digest BETWEEN ? AND ?", first,
          last);
  execute(transaction, "DELETE FROM fresh_objects WHERE digest BETWEEN ? AND ?", first, last);
}

void move_object(Transaction& transaction, ProjectId project, int64_t pack,
                 const PackedObject& object) {
  for (const char* sql : {"UPDATE objects SET pack = ?, offset = ?, length = ?, damaged = 0 "
                          "WHERE project = ? AND digest = ?",
                          "UPDATE fresh_objects SET pack = ?, offset = ?, length = ?, damaged = 0 "
                          "WHERE project = ? AND digest = ?"}) {
    execute(transaction, sql, pack, object.offset, object.length, project, object.ref.digest);
  }
}

}  // namespace

void insert_pack(Transaction& transaction, const Pack& pack,
                 std::span<const PackedObject> objects) {
  const int64_t id = insert_pack_row(transaction, pack);
  const int64_t slices = slices_for(transaction, pack.project, std::ssize(objects));
  const char* add = slices > 1 ? "INSERT INTO fresh_objects VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)"
                               : "INSERT INTO objects VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)";
  for (const PackedObject& object : objects) {
    const Ref& ref = object.ref;
    const auto damaged = query_integer(
        transaction, "SELECT damaged FROM all_objects WHERE project = ? AND digest = ?",
        pack.project, ref.digest);
    if (!damaged) {
      execute(transaction, add, pack.project, ref.digest, static_cast<int64_t>(ref.kind), ref.size,
              ref.count, id, object.offset, object.length);
    } else if (*damaged != 0) {
      move_object(transaction, pack.project, id, object);
    }
  }
  if (slices > 1) settle_slice(transaction, id % slices, slices);
}

void insert_repacked(Transaction& transaction, const Pack& pack,
                     std::span<const PackedObject> objects) {
  const int64_t id = insert_pack_row(transaction, pack);
  for (const PackedObject& object : objects) move_object(transaction, pack.project, id, object);
}

void delete_pack(Transaction& transaction, int64_t id) {
  execute(transaction, "DELETE FROM packs WHERE id = ?", id);
}

std::vector<Pack> all_packs(Session& session) {
  std::vector<Pack> packs;
  for (Query query{session,
                   "SELECT id, project, name, size, created_at, lease FROM packs ORDER BY id"};
       query.step();) {
    packs.push_back(
        {query.integer(0), {query.integer(1)}, query.text(2), {query.integer(3)}, query.time(4)});
    if (!query.is_null(5)) packs.back().lease = query.text(5);
  }
  return packs;
}

Bytes size_of_packs(Session& session) {
  return {query_integer(session, "SELECT sum(size) FROM packs").value_or(0)};
}

Bytes end_lease(Transaction& transaction, ProjectId project, const std::string& lease) {
  Bytes size;
  Query query{transaction,
              "UPDATE packs SET lease = NULL WHERE lease = ? AND project = ? RETURNING size", lease,
              project};
  while (query.step()) size += {query.integer(0)};
  return size;
}

std::optional<Ref> find_object(Session& session, ProjectId project, const Digest& digest) {
  Query query{
      session,
      "SELECT size, count, kind FROM all_objects WHERE project = ? AND digest = ? AND NOT damaged",
      project, digest};
  return query.step() ? std::optional{read_ref(query, digest)} : std::nullopt;
}

std::optional<ObjectPlace> locate_object(Session& session, ProjectId project,
                                         const Digest& digest) {
  Query query{session,
              "SELECT o.size, count, kind, offset, length, name, packs.size FROM all_objects o "
              "JOIN packs ON packs.id = pack WHERE o.project = ? AND digest = ?",
              project, digest};
  if (!query.step()) return std::nullopt;
  return ObjectPlace{query.text(5),
                     {query.integer(6)},
                     {read_ref(query, digest), query.integer(3), query.integer(4)}};
}

void for_each_object(Session& session, const std::function<void(const ObjectRow&)>& visit) {
  Query query{
      session,
      "SELECT size, count, kind, offset, length, digest, project, pack, damaged FROM all_objects"};
  while (query.step()) {
    visit({{read_ref(query, query.digest(5)), query.integer(3), query.integer(4)},
           {query.integer(6)},
           query.integer(7),
           query.integer(8) != 0});
  }
}

void delete_object(Transaction& transaction, const ObjectRow& object) {
  for (const char* sql :
       {"DELETE FROM objects WHERE project = ? AND digest = ? AND pack = ?",
        "DELETE FROM fresh_objects WHERE project = ? AND digest = ? AND pack = ?"}) {
    execute(transaction, sql, object.project, object.ref.digest, object.pack);
  }
}

void save_damage(Transaction& transaction, const ObjectRow& object) {
  for (const char* sql :
       {"UPDATE objects SET damaged = ? WHERE project = ? AND digest = ? AND pack = ?",
        "UPDATE fresh_objects SET damaged = ? WHERE project = ? AND digest = ? AND pack = ?"}) {
    execute(transaction, sql, int64_t{object.damaged}, object.project, object.ref.digest,
            object.pack);
  }
}

}  // namespace sortie::db
