#include <algorithm>

#include "db/assets.hpp"
#include "db/jobs.hpp"
#include "snapshot/tree_builder.hpp"
#include "support/checks.hpp"
#include "support/property.hpp"
#include "support/store_rig.hpp"

namespace sortie::test {
namespace {

const CollectorSettings keeping_uploads{.upload_retention = 24h};
// Every upload that has begun counts as silent for too long.
const CollectorSettings ending_uploads{.upload_retention = -24h};

struct CutOff {};

// Made of few different parts, so that two of them overlap.
struct Snapshot {
  struct Object {
    Ref ref;
    std::string bytes;
  };
  ProjectId project{one_in(5) ? 2 : 1};
  std::vector<Object> objects;  // each after its children

  Snapshot() { pick_folder(2); }
  const Digest& root() const { return objects.back().ref.digest; }

  Ref add(ObjectKind kind, const std::string& bytes) {
    objects.push_back({describe(kind, digest_of(kind, bytes), bytes).self, bytes});
    return objects.back().ref;
  }
  Ref pick_chunk() { return add(ObjectKind::chunk, noise(300, pick(1, 8))); }
  Ref pick_file() {
    if (!one_in(4)) return pick_chunk();
    return add(ObjectKind::list, encode_list(std::array{pick_chunk(), pick_chunk()}));
  }
  Ref pick_folder(int depth) {
    Tree tree;
    for (const char* name : {"a", "b"}) {
      if (depth > 0 && one_in(2)) {
        tree.entries.push_back({.name = name, .content = pick_folder(depth - 1)});
      } else if (depth > 0 || tree.entries.empty()) {
        tree.entries.push_back({.name = name, .type = EntryType::file, .content = pick_file()});
      }
    }
    return add(ObjectKind::tree, encode_tree(tree));
  }
};

// Clients and a collector at work on a store, beside a record of what it must keep.
class Model : StoreRig {
 public:
  void act() {
    const Snapshot& snapshot = snapshots_[pick_below(snapshots_.size())];
    const int64_t choice = pick(0, 9);
    if (choice <= 3) return uploads_.empty() || choice == 0 ? begin(snapshot) : go_on();
    if (choice == 4) return hold(snapshot);
    if (choice == 5 && !holds_.empty()) return name(*take_any(holds_).snapshot, {});
    if (choice == 6 && !holds_.empty()) take_any(holds_);
    if (choice >= 7 && !names_.empty()) remove_name();
  }

  void collect_amid_others() {
    const bool ends_uploads = one_in(3);
    if (ends_uploads) uploads_.clear();
    int64_t steps_left = one_in(2) ? pick(0, 25) : INT64_MAX;
    bool acting = false, deleting = false, may_be_locked = false;
    const Tell tell = [&](const Headway& headway) {
      if (acting) return;
      if (steps_left-- == 0) throw CutOff{};
      // What is pinned while the collector prepares to delete, it follows with all others locked
      // out. This thread is the collector's too, and would wait for itself.
      const bool finding = contains(headway.activity, "finding");
      if (finding && may_be_locked) return;
      if (!finding) deleting = contains(headway.activity, "deleting");
      if (finding && !one_in(deleting ? 2 : 6)) return;
      may_be_locked = finding && deleting;
      acting = true;
      for (int64_t left = pick(0, 5); left > 0; --left) act();
      acting = false;
    };
    blobs.after_change = [&] { tell({"changing a blob"}); };
    try {
      collect(ends_uploads ? ending_uploads : keeping_uploads, tell);
    } catch (const CutOff&) {
      // The store must be as whole as after a collection that ended.
    }
    blobs.after_change = [] {};
  }

  // An upload starts again, and is only sure of what it brought itself.
  void restart_server() {
    holds_.clear();
    for (Sending& upload : uploads_) upload.done = 0;
    restart();
  }

  void expect_all_needed() {
    EXPECT_TRUE(std::ranges::includes(whole_objects(), needed()));
    for (Hold& held : holds_) {
      if (!held.reader) continue;
      for (const auto& object : held.snapshot->objects)
        EXPECT_TRUE(held.reader->object(object.ref.digest) == object.bytes);
    }
  }

  void expect_nothing_else_after_a_last_collection() {
    uploads_.clear();
    const Objects before = whole_objects();
    const auto bytes_before = blobs.bytes;
    const Collection forecast = collect({ending_uploads.upload_retention, true});
    EXPECT_TRUE(whole_objects() == before && blobs.bytes == bytes_before) << "after a dry run";
    const Collection report = collect(ending_uploads);
    EXPECT_TRUE(whole_objects() == needed());
    EXPECT_EQ(report.objects, std::ssize(before) - std::ssize(needed()));
    EXPECT_EQ(forecast.objects, report.objects);
    int64_t size = 0, freed = 0;
    for (const auto& blob : blobs.bytes) size += std::ssize(blob.second);
    for (const auto& blob : bytes_before) freed += std::ssize(blob.second);
    EXPECT_EQ(report.size.count, size);
    EXPECT_EQ(report.freed.count, freed - size);
    holds_.clear();
    while (!names_.empty()) remove_name();
    collect(ending_uploads);
    EXPECT_EQ(blobs.bytes.size(), 0U);
  }

 private:
  struct Sending {
    const Snapshot* snapshot;
    Uploader uploader;
    size_t done = 0;
    Objects brought;
  };
  struct Hold {
    const Snapshot* snapshot;
    std::optional<HeldSnapshot> hold;
    std::optional<SnapshotReader> reader;
  };
  struct Name {
    const Snapshot* snapshot;
    std::function<void(db::Transaction&)> remove;
  };

  template <class Item>
  static Item take_any(std::vector<Item>& items) {
    std::swap(items[pick_below(items.size())], items.back());
    Item item = std::move(items.back());
    items.pop_back();
    return item;
  }

  Objects needed() const {
    Objects all;
    const auto add = [&](const Snapshot& snapshot, size_t count) {
      for (size_t i = 0; i < count; ++i)
        all.emplace(snapshot.project, snapshot.objects[i].ref.digest);
    };
    for (const Name& each : names_) add(*each.snapshot, each.snapshot->objects.size());
    for (const Hold& each : holds_) add(*each.snapshot, each.snapshot->objects.size());
    for (const Sending& each : uploads_) {
      add(*each.snapshot, each.done);
      all.insert(each.brought.begin(), each.brought.end());
    }
    return all;
  }

  bool is_stored(ProjectId project, const Digest& digest) {
    return database.read([&](db::Session& session) {
      return db::find_object(session, project, digest).has_value();
    });
  }

  void begin(const Snapshot& snapshot) {
    uploads_.push_back({&snapshot, {snapshot.project, std::to_string(++leases_)}});
    go_on();
  }

  void go_on() {
    Sending upload = take_any(uploads_);
    const Snapshot& snapshot = *upload.snapshot;
    send(upload, one_in(2) ? 1 + pick_below(4) : snapshot.objects.size());
    if (upload.done < snapshot.objects.size() || one_in(4))
      return uploads_.push_back(std::move(upload));
    const HeldSnapshot held = store->hold(snapshot.project, snapshot.root());
    name(snapshot, upload.uploader);
  }

  void send(Sending& upload, size_t most) {
    const auto& objects = upload.snapshot->objects;
    const bool asks = one_in(2);
    std::string pack = pack_header();
    for (; most > 0 && upload.done < objects.size(); --most) {
      const auto& [ref, bytes] = objects[upload.done++];
      if (asks && store->missing(upload.uploader, {&ref.digest, 1}).empty()) continue;
      if (!is_stored(upload.uploader.project, ref.digest))
        upload.brought.emplace(upload.uploader.project, ref.digest);
      codec_.append_record(pack, ref.kind, ref.digest, bytes);
    }
    store->put(upload.uploader, pack);
  }

  // Also of a snapshot that has become garbage, as when a client remembers having sent it.
  void hold(const Snapshot& snapshot) {
    if (!is_stored(snapshot.project, snapshot.root())) {
      EXPECT_REFUSAL(store->hold(snapshot.project, snapshot.root()), snapshot_missing, "upload");
    } else if (one_in(2)) {
      holds_.push_back({&snapshot, store->hold(snapshot.project, snapshot.root())});
    } else {
      holds_.push_back({&snapshot, {}, store->reader(snapshot.project, snapshot.root())});
    }
  }

  void name(const Snapshot& snapshot, const std::optional<Uploader>& uploader) {
    const auto use = static_cast<db::Root::Use>(pick(0, static_cast<int>(db::Root::Use::version)));
    database.write([&](db::Transaction& change) {
      if (uploader) store->finish(change, *uploader);
      names_.push_back(use == db::Root::Use::version ? add_version(change, snapshot)
                                                     : add_job(change, snapshot, use));
    });
  }

  static Name add_version(db::Transaction& change, const Snapshot& snapshot) {
    const Version version{{.name = "data", .snapshot = snapshot.root()}};
    const int64_t number = db::insert_version(change, {{1}, snapshot.project}, version);
    const db::VersionRow row =
        db::find_version(change, {snapshot.project, version.kind, version.name}, number).value();
    return {&snapshot, [row](db::Transaction& later) { db::delete_version(later, row); }};
  }

  static Name add_job(db::Transaction& change, const Snapshot& snapshot, db::Root::Use use) {
    JobSpec spec;
    if (use == db::Root::Use::code) spec.code = snapshot.root();
    if (use == db::Root::Use::resume) spec.resume = snapshot.root();
    const JobId id = db::insert_job(change, {{{1}, snapshot.project}, spec, {}, {}, now()});
    if (use == db::Root::Use::results)
      db::save_status(change, id, {.results = Results{.id = snapshot.root()}});
    if (use == db::Root::Use::root)
      db::save_status(change, id, {.root = SavedRoot{snapshot.root()}});
    return {&snapshot, [id](db::Transaction& later) { db::delete_job(later, id); }};
  }

  void remove_name() { database.write(take_any(names_).remove); }

  const std::array<Snapshot, 5> snapshots_;
  std::vector<Sending> uploads_;
  std::vector<Hold> holds_;
  std::vector<Name> names_;
  int leases_ = 0;
  Codec codec_;
};

TEST(Collector, KeepsAllThatIsNamedHeldOrLeasedAndInTheEndNothingElse) {
  for_all(80, [] {
    Model model;
    for (int64_t rounds = pick(1, 4); rounds > 0; --rounds) {
      for (int64_t left = pick(0, 12); left > 0; --left) model.act();
      if (one_in(6)) model.restart_server();
      model.collect_amid_others();
      model.expect_all_needed();
    }
    model.expect_nothing_else_after_a_last_collection();
  });
}

struct Collections : testing::Test, StoreRig {
  const Uploader uploader{{1}, "lease"};

  // Each lies two folders deep.
  Digest upload_files(int count) {
    StoreSink sink{*store, uploader};
    Upload upload{sink};
    TreeBuilder builder;
    for (int i = 0; i < count; ++i) {
      const std::string text = std::to_string(i);
      const auto read = [&](std::span<char> into) { return text.copy(into.data(), into.size()); };
      builder.add_file(text + "/inner/file", upload.add_content(read, std::ssize(text)), 0644);
    }
    const Ref tree = builder.finish(upload);
    upload.finish();
    return tree.digest;
  }

  Ref make_garbage() {
    const Ref tree = store->hold(uploader.project, upload_files(1)).tree();
    database.write([&](db::Transaction& change) { store->finish(change, uploader); });
    return tree;
  }

  // Without asking for the child, as a client does that remembers having sent it.
  void upload_parent_of(const Ref& child) {
    StoreSink sink{*store, uploader};
    Upload upload{sink};
    upload.add_tree({.entries = {{.name = "child", .content = child}}});
    upload.finish();
  }

  // With more garbage than is deleted at once.
  void collect_and_between_two_deletions(const std::function<void()>& call) {
    upload_files(2100);
    int deletions = 0;
    collect(ending_uploads, [&](const Headway& headway) {
      if (contains(headway.activity, "deleting") && ++deletions == 2) call();
    });
  }
};

TEST_F(Collections, LeaveNoTreeWithoutItsChildrenWhenCutOffBetweenTwoDeletions) {
  EXPECT_THROW(collect_and_between_two_deletions([] { throw CutOff{}; }), CutOff);
  EXPECT_FALSE(whole_objects().empty());
}

TEST_F(Collections, KeepWhatIsUploadedAgainWhileItIsHalfDeleted) {
  Digest root;
  collect_and_between_two_deletions([&] { root = upload_files(2100); });
  EXPECT_TRUE(whole_objects().contains({uploader.project, root}));
}

TEST_F(Collections, KeepGarbageThatAnUnfinishedUploadBuildsOn) {
  const Ref child = make_garbage();
  upload_parent_of(child);
  EXPECT_EQ(collect(keeping_uploads).objects, 0);
  EXPECT_TRUE(whole_objects().contains({uploader.project, child.digest}));
}

TEST_F(Collections, KeepGarbageThatIsBuiltOnJustBeforeItWouldGo) {
  const Ref child = make_garbage();
  collect(keeping_uploads, [&](const Headway& headway) {
    if (contains(headway.activity, "deleting")) upload_parent_of(child);
  });
  EXPECT_TRUE(whole_objects().contains({uploader.project, child.digest}));
}

TEST_F(Collections, SpareAPackThatHasNoRowYet) {
  blobs.after_change = [this] { collect(ending_uploads); };
  const Digest root = upload_files(1);
  EXPECT_TRUE(whole_objects().contains({uploader.project, root}));
}

TEST_F(Collections, RemoveOnlyTheirOwnServersBlobsThatHaveNoRow) {
  const std::string foreign = random_hex(8) + ServerId::make().str();
  blobs.put(foreign, "theirs");
  blobs.put(random_hex(8) + server.str(), "ours");
  EXPECT_EQ(collect(keeping_uploads).freed.count, 4);
  EXPECT_TRUE(blobs.bytes.size() == 1 && blobs.bytes.contains(foreign));
}

TEST_F(Collections, DeleteNothingWhileADamagedFolderHidesWhatIsNeeded) {
  const HeldSnapshot held = store->hold(uploader.project, upload_files(1));
  std::string& pack = blobs.bytes.begin()->second;
  upload_files(2);
  const Objects before = whole_objects();
  pack.back() ^= 1;
  EXPECT_REFUSAL(collect(ending_uploads), damaged, "sortie server check");
  pack.back() ^= 1;
  EXPECT_TRUE(whole_objects() == before);
}

}  // namespace
}  // namespace sortie::test
