#pragma once

#include <atomic>

#include "db/objects.hpp"
#include "snapshot/reader.hpp"
#include "snapshot/upload.hpp"
#include "store/blobs.hpp"
#include "store/pins.hpp"

namespace sortie {

// A snapshot that the store holds whole, and keeps for as long as this lives. Whoever writes a row
// that names a snapshot holds one until the row is committed.
class HeldSnapshot {
 public:
  const Ref& tree() const { return tree_; }

 private:
  friend class Store;
  HeldSnapshot(const Ref& tree, Pins::Pin pin) : tree_(tree), pin_(std::move(pin)) {}

  Ref tree_;
  Pins::Pin pin_;
};

// The objects of every project. It holds a tree or list only if it holds all beneath it, and it
// has hashed all that it holds. Called from many threads, and but for finish(), never inside a
// transaction.
class Store {
 public:
  // `confirm` throws unless the blobs are those that the database speaks of. No upload is told what
  // the store holds before it has passed once.
  Store(db::Database& database, Blobs& blobs, ServerId server, std::function<void()> confirm = {})
      : database_(database), blobs_(blobs), server_(server), confirm_(std::move(confirm)) {}

  // Before any upload: `admit` throws to refuse so many more bytes.
  void set_admission(std::function<void(ProjectId, Bytes)> admit) { admit_ = std::move(admit); }

  std::vector<Digest> missing(const Uploader& uploader, std::span<const Digest> digests);
  // Checks an uploaded pack and keeps what is new in it: the bytes are durable first, and then the
  // rows that name them. A pack without records only asks whether there is room.
  void put(const Uploader& uploader, std::string_view pack);
  // Ends an upload's lease, beside the row that names its snapshot. Returns what it added.
  Bytes finish(db::Transaction& transaction, const Uploader& uploader);

  // Throws Code::snapshot_missing unless it holds that tree.
  HeldSnapshot hold(ProjectId project, const Digest& root);
  // Throws Code::damaged if a check has found any of its objects to be.
  void refuse_damage(ProjectId project, const HeldSnapshot& snapshot);
  // The caller has checked that whoever asks may see this snapshot, which stays while it is read.
  SnapshotReader reader(ProjectId project, const Digest& root);

  // The rest is for collecting, checking and copying the store, of which one runs at a time.
  void confirm_place();
  db::Database& database() { return database_; }
  Blobs& blobs() { return blobs_; }
  Pins& pins() { return pins_; }
  // Gives the pack its name and size, stores its bytes, and then lets `record` write the rows.
  void write_pack(db::Pack pack, std::string_view bytes,
                  const std::function<void(db::Transaction&, const db::Pack&)>& record);
  // The blobs that this server wrote and that no row names, as a crash leaves them.
  std::map<std::string, Bytes> orphans();

 private:
  db::Database& database_;
  Blobs& blobs_;
  ServerId server_;  // ends the name of each of its packs, since servers may share a place
  std::function<void()> confirm_;
  std::function<void(ProjectId, Bytes)> admit_;
  std::atomic<bool> confirmed_ = false;
  Pins pins_;
  std::mutex mutex_;
  std::set<std::string> writing_;
};

// For snapshots that the server makes itself.
class StoreSink final : public Sink {
 public:
  StoreSink(Store& store, Uploader uploader) : store_(store), uploader_(std::move(uploader)) {}

  std::vector<Digest> missing(std::span<const Digest> digests) override {
    return store_.missing(uploader_, digests);
  }
  void put(std::string_view pack) override { store_.put(uploader_, pack); }
  std::unique_ptr<Sink> another() override {
    return std::make_unique<StoreSink>(store_, uploader_);
  }

 private:
  Store& store_;
  Uploader uploader_;
};

}  // namespace sortie
