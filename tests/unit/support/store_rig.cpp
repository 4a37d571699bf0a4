#include "support/store_rig.hpp"

#include <gtest/gtest.h>

#include "db/identity.hpp"
#include "db/session.hpp"
#include "store/record_reader.hpp"

namespace sortie::test {

void MemoryBlobs::put(const std::string& name, std::string_view content, Margin /*margin*/) {
  bytes[name] = content;
  after_change();
}

std::string MemoryBlobs::read(const std::string& name, int64_t offset, int64_t length) {
  const auto blob = bytes.find(name);
  if (blob == bytes.end() || offset + length > std::ssize(blob->second))
    throw lost_blob(name, blob != bytes.end());
  return blob->second.substr(static_cast<size_t>(offset), static_cast<size_t>(length));
}

void MemoryBlobs::remove(const std::string& name) {
  bytes.erase(name);
  after_change();
}

std::map<std::string, Bytes> MemoryBlobs::list() {
  std::map<std::string, Bytes> sizes;
  for (const auto& [name, content] : bytes) sizes[name] = {std::ssize(content)};
  return sizes;
}

StoreRig::StoreRig() {
  database.write([](db::Transaction& transaction) {
    db::ensure_identity(transaction, "root");
    db::execute(transaction, "INSERT INTO projects (id, name) VALUES (2, 'other')");
  });
  restart();
}

void StoreRig::restart() { store.emplace(database, blobs, server); }

Collection StoreRig::collect(const CollectorSettings& settings, const Tell& tell) {
  Collection report;
  collect_garbage(*store, settings, tell, report);
  return report;
}

StoreRig::Objects StoreRig::whole_objects() {
  Objects objects;
  database.read([&](db::Session& session) {
    db::for_each_object(
        session, [&](const db::ObjectRow& row) { objects.emplace(row.project, row.ref.digest); });
  });
  Codec codec;
  std::map<ProjectId, RecordReader> readers;
  for (const auto& [project, digest] : objects) {
    const std::string record =
        readers.try_emplace(project, database, blobs, project).first->second.read(digest);
    const ObjectKind kind = parse_record(record).kind;
    for (const Ref& child : describe(kind, digest, codec.open(record, digest)).children) {
      if (objects.contains({project, child.digest})) continue;
      ADD_FAILURE() << digest.str() << " has lost its child " << child.digest.str();
      return objects;
    }
  }
  return objects;
}

}  // namespace sortie::test
