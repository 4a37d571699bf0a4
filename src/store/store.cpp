#include "store/store.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "db/identity.hpp"
#include "db/objects.hpp"
#include "store/record_reader.hpp"

namespace sortie {
namespace {

Error not_uploaded(const Digest& digest) {
  return Error{Code::snapshot_missing,
               fmt::format("the server does not hold the object {}", digest.str())}
      .hint("upload it first");
}

// The records of an uploaded pack that are worth keeping.
struct Sifted {
  std::vector<db::PackedObject> objects;  // at their places in a pack of them alone
  std::vector<std::string_view> records;
  std::vector<Digest> known;      // of the others
  std::vector<Digest> relied_on;  // what they refer to in earlier packs, and they themselves
};

// Looked up in the index's order, so that each of its pages is read once.
std::unordered_map<Digest, Ref> already_held(db::Session& session, ProjectId project,
                                             std::span<const Record> records) {
  std::vector<Digest> digests;
  for (const Record& record : records) digests.push_back(record.digest);
  std::ranges::sort(digests);
  std::unordered_map<Digest, Ref> held;
  for (const Digest& digest : digests) {
    if (const auto found = db::find_object(session, project, digest)) held.emplace(digest, *found);
  }
  return held;
}

Sifted sift(db::Session& session, ProjectId project, std::string_view pack) {
  Codec codec;
  Sifted sifted;
  const std::vector<Record> records = parse_pack(pack);
  const auto old = already_held(session, project, records);
  std::unordered_map<Digest, Ref> known;
  const auto held = [&](const Digest& digest) {
    const auto found = known.find(digest);
    return found != known.end() ? found->second : db::find_object(session, project, digest);
  };
  int64_t offset = std::ssize(pack_header());
  for (const Record& record : records) {
    if (old.contains(record.digest) || known.contains(record.digest)) {
      sifted.known.push_back(record.digest);
      continue;
    }
    const Description object = describe(record.kind, record.digest, codec.open(record));
    for (const Ref& child : object.children) {
      const auto found = held(child.digest);
      if (!found) throw not_uploaded(child.digest);
      if (!known.contains(child.digest)) sifted.relied_on.push_back(child.digest);
      if (*found != child) throw Error{Code::invalid, "an object misstates what it refers to"};
    }
    // Another upload may store it first, and this one then relies on that copy.
    sifted.relied_on.push_back(record.digest);
    known.emplace(record.digest, object.self);
    sifted.objects.push_back({object.self, offset, std::ssize(record.whole)});
    sifted.records.push_back(record.whole);
    offset += std::ssize(record.whole);
  }
  return sifted;
}

}  // namespace

std::vector<Digest> Store::missing(const Uploader& uploader, std::span<const Digest> digests) {
  std::vector<Digest> asked{digests.begin(), digests.end()}, absent, present;
  std::ranges::sort(asked);
  confirm_place();
  const auto looking = pins_.looking();
  database_.read([&](db::Session& session) {
    for (const Digest& digest : asked)
      (db::find_object(session, uploader.project, digest) ? present : absent).push_back(digest);
  });
  pins_.extend_lease(uploader, present);
  return absent;
}

void Store::put(const Uploader& uploader, std::string_view pack) {
  confirm_place();
  auto looking = pins_.looking();
  Sifted sifted = database_.read([&](db::Session& session) {
    try {
      return sift(session, uploader.project, pack);
    } catch (const Error& error) {
      if (error.code() != Code::damaged) throw;
      throw Error{Code::invalid, error.what()};  // the fault is the sender's
    }
  });
  pins_.extend_lease(uploader, sifted.known);
  const Pins::Pin children = pins_.pin({uploader.project, std::move(sifted.relied_on)});
  looking.unlock();
  if (pack == pack_header()) blobs_.check_room({});
  if (sifted.objects.empty()) return;
  std::string fewer;
  if (const auto& last = sifted.objects.back(); last.offset + last.length != std::ssize(pack)) {
    fewer = pack_header() + join(sifted.records, "");
    pack = fewer;
  }
  if (admit_ && !uploader.by_runner) admit_(uploader.project, {std::ssize(pack)});
  // In the index's order, so that each of its pages is visited once.
  std::ranges::sort(sifted.objects, {}, [](const auto& object) { return object.ref.digest; });
  write_pack({.project = uploader.project, .lease = uploader.lease}, pack,
             [&](db::Transaction& change, const db::Pack& row) {
               db::insert_pack(change, row, sifted.objects);
             });
}

Bytes Store::finish(db::Transaction& transaction, const Uploader& uploader) {
  transaction.after_commit([this, uploader] { pins_.end_lease(uploader); });
  return db::end_lease(transaction, uploader.project, uploader.lease);
}

void Store::write_pack(db::Pack pack, std::string_view bytes,
                       const std::function<void(db::Transaction&, const db::Pack&)>& record) {
  pack.name = random_hex(8) + server_.str();
  pack.size = {std::ssize(bytes)};
  pack.created_at = now();
  const std::shared_ptr<void> written{nullptr, [&](void*) {
                                        const std::scoped_lock lock{mutex_};
                                        writing_.erase(pack.name);
                                      }};
  {
    const std::scoped_lock lock{mutex_};
    writing_.insert(pack.name);
  }
  blobs_.put(pack.name, bytes, pack.lease ? Margin::kept : Margin::used);
  database_.write([&](db::Transaction& change) { record(change, pack); });
}

// In this order, a blob that is listed is either still being written or has its row.
std::map<std::string, Bytes> Store::orphans() {
  std::map<std::string, Bytes> blobs = blobs_.list();
  {
    const std::scoped_lock lock{mutex_};
    std::erase_if(blobs, [&](const auto& blob) {
      return !blob.first.ends_with(server_.str()) || writing_.contains(blob.first);
    });
  }
  for (const db::Pack& pack : database_.read(db::all_packs)) blobs.erase(pack.name);
  return blobs;
}

HeldSnapshot Store::hold(ProjectId project, const Digest& root) {
  const auto looking = pins_.looking();
  const auto found =
      database_.read([&](db::Session& session) { return db::find_object(session, project, root); });
  if (!found || found->kind != ObjectKind::tree) throw not_uploaded(root);
  return {*found, pins_.pin({project, {root}})};
}

void Store::confirm_place() {
  if (confirmed_ || !confirm_) return;
  confirm_();
  confirmed_ = true;
}

void Store::refuse_damage(ProjectId project, const HeldSnapshot& snapshot) {
  if (database_.read(db::store_generation) == 0) return;
  SnapshotReader objects = reader(project, snapshot.tree().digest);
  std::unordered_set<Digest> seen;
  for (std::vector<Ref> ahead{snapshot.tree()}; !ahead.empty();) {
    const Ref ref = ahead.back();
    ahead.pop_back();
    const std::vector<Ref> children =
        describe(ref.kind, ref.digest, objects.object(ref.digest)).children;
    database_.read([&](db::Session& session) {
      for (const Ref& child : children) {
        if (child.kind != ObjectKind::chunk && seen.insert(child.digest).second)
          ahead.push_back(child);
        if (db::find_object(session, project, child.digest)) continue;
        throw Error{Code::damaged, "a part of this content is damaged in the store"}.hint(
            "'sortie server check' names it, and how to mend it");
      }
    });
  }
}

SnapshotReader Store::reader(ProjectId project, const Digest& root) {
  const auto looking = pins_.looking();
  const auto records = std::make_shared<RecordReader>(database_, blobs_, project);
  return {[records, pin = pins_.pin({project, {root}})](const Digest& digest) {
            return records->read(digest);
          },
          root};
}

}  // namespace sortie
