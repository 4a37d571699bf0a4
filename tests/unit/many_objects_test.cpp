#include "db/session.hpp"
#include "store/inspection.hpp"
#include "store/record_reader.hpp"
#include "support/checks.hpp"
#include "support/store_rig.hpp"

namespace sortie::test {
namespace {

constexpr ProjectId project{1}, other_project{2};

Digest chunk_digest(const std::string& bytes) { return digest_of(ObjectKind::chunk, bytes); }

Strings numbered(std::string_view prefix, int count) {
  Strings texts;
  for (int i = 0; i < count; ++i) texts.push_back(fmt::format("<{} {}>", prefix, i));
  return texts;
}

struct ManyObjects : testing::Test, StoreRig {
  void put(const Strings& chunks, ProjectId into = project) {
    Codec codec;
    std::string pack = pack_header();
    for (const std::string& chunk : chunks)
      codec.append_record(pack, ObjectKind::chunk, chunk_digest(chunk), chunk);
    store->put({into}, pack);
  }

  void spoil(const std::string& chunk) {
    for (auto& [name, bytes] : blobs.bytes) {
      if (const size_t at = bytes.find(chunk); at != std::string::npos) bytes[at] = '!';
    }
  }

  bool is_sound() {
    return inspect_store(*store, [](const Headway&) {}).sound;
  }

  int64_t number(const char* sql) {
    return database.read([&](db::Session& session) { return *db::query_integer(session, sql); });
  }

  static void expect_to_read(RecordReader& reader, const Strings& chunks) {
    Codec codec;
    for (const std::string& chunk : chunks) {
      const std::string record = reader.read(chunk_digest(chunk));
      ASSERT_EQ(codec.open(record, chunk_digest(chunk)), chunk);
    }
  }
};

using RecordReaders = ManyObjects;

TEST_F(RecordReaders, ReadInAnyOrderAndAcrossTheirWindows) {
  Strings chunks = numbered("chunk", 5000);
  put(chunks);
  RecordReader reader{database, blobs, project};
  expect_to_read(reader, chunks);
  expect_to_read(reader, {chunks[7], chunks[7], chunks[9], chunks[8], chunks[4000], chunks[10]});
}

TEST_F(RecordReaders, LookUpOnlyTheFirstOfSmallObjectsInARow) {
  put({"first", "second", "third"});
  RecordReader reader{database, blobs, project};
  expect_to_read(reader, {"first"});
  database.write([](db::Session& session) { session.script("DELETE FROM objects"); });
  expect_to_read(reader, {"second", "third"});
}

TEST_F(RecordReaders, PassOverADamagedCopyThatHasBeenReplaced) {
  put({"first", "second", "third"});
  spoil("second");
  EXPECT_FALSE(is_sound());
  put({"second"});
  RecordReader reader{database, blobs, project};
  expect_to_read(reader, {"first", "second", "third"});
}

// The size of the index is judged by the digests that begin with a zero byte.
struct LargeIndexes : ManyObjects {
  static constexpr size_t ballast = 400;
  const Strings chunks = numbered("chunk", 1000);

  void SetUp() override {
    Strings low;
    for (int i = 0; low.size() < ballast; ++i) {
      if (chunk_digest(std::to_string(i)).bytes()[0] == 0) low.push_back(std::to_string(i));
    }
    put(low);
    put(chunks);
    ASSERT_GT(fresh(), 500);
  }

  int64_t fresh() { return number("SELECT count(*) FROM fresh_objects"); }
  int64_t rows() { return number("SELECT count(*) FROM all_objects"); }
};

TEST_F(LargeIndexes, MoveEveryFreshRowOnAndLoseNone) {
  for (int pack = 0; pack < 8; ++pack) put(numbered(std::to_string(pack), 1000));
  EXPECT_EQ(number("SELECT count(*) FROM fresh_objects WHERE pack = 2"), 0);
  EXPECT_EQ(rows(), ballast + 9000);
  restart();
  EXPECT_EQ(whole_objects().size(), ballast + 9000);
}

TEST_F(LargeIndexes, TakeASmallPackWithoutTheDetour) {
  const int64_t before = fresh();
  put({"one", "two"});
  EXPECT_EQ(fresh(), before);
}

TEST_F(LargeIndexes, KeepOneRowForAnObjectThatTwoUploadsBringAtOnce) {
  for (const int count : {10, 1000}) {
    const Strings shared = numbered(fmt::format("of {}", count), 1000);
    const int64_t before = rows();
    blobs.after_change = [&, first = true]() mutable {
      if (std::exchange(first, false)) put(shared);
    };
    put({shared.begin(), shared.begin() + count});
    EXPECT_EQ(rows(), before + 1000);
  }
}

TEST_F(LargeIndexes, KeepProjectsApart) {
  const std::array digests{chunk_digest(chunks[0]), chunk_digest(chunks[1])};
  EXPECT_TRUE(store->missing({project}, digests).empty());
  EXPECT_EQ(store->missing({other_project}, digests).size(), 2U);
  put(chunks, other_project);
  EXPECT_EQ(whole_objects().size(), ballast + 2000);
}

TEST_F(LargeIndexes, HaveDamageFoundAndMendedInBothTables) {
  for (const std::string& chunk : chunks) spoil(chunk);
  EXPECT_FALSE(is_sound());
  EXPECT_EQ(number("SELECT sum(damaged) FROM all_objects"), 1000);
  put(chunks);
  EXPECT_EQ(number("SELECT sum(damaged) FROM all_objects"), 0);
  EXPECT_EQ(rows(), ballast + 1000);
  EXPECT_TRUE(is_sound());
}

TEST_F(LargeIndexes, AreCollectedAndRepackedInBothTables) {
  const Strings kept{chunks.begin(), chunks.begin() + 100};
  Pins::Pinned pinned{project};
  for (const std::string& chunk : kept) pinned.digests.push_back(chunk_digest(chunk));
  const Pins::Pin pin = store->pins().pin(pinned);
  collect({.upload_retention = -24h});
  EXPECT_EQ(rows(), 100);
  EXPECT_EQ(number("SELECT min(pack) FROM all_objects"), 3);
  RecordReader reader{database, blobs, project};
  expect_to_read(reader, kept);
}

}  // namespace
}  // namespace sortie::test
