#include "cli/data_source.hpp"

#include <atomic>
#include <thread>

#include "api/transfer.hpp"
#include "base/files.hpp"
#include "base/walk.hpp"
#include "cli/operations.hpp"
#include "cli/stat_cache.hpp"
#include "cli/terminal.hpp"
#include "snapshot/capture.hpp"
#include "snapshot/code_filter.hpp"

namespace sortie::cli {
namespace {

constexpr size_t most_named = 8;

class Sender {
 public:
  Sender(Session& session, const DataSource& source, const std::string& lease, bool afresh)
      : session_(session),
        source_(source),
        lease_(lease),
        afresh_(afresh),
        server_(session.client().get<api::ServerInfo>("/server")) {}

  Digest from_s3() {
    api::Import request{source_.path};
    request.environment = own_environment();
    std::erase_if(request.environment, [remote = session_.remote().has_value()](const auto& each) {
      return remote || (!each.first.starts_with("AWS_") &&
                        !each.first.starts_with("ALIBABA_CLOUD_") && each.first != "HOME");
    });
    return have_imported(std::move(request));
  }

  // The server reads it where it lies if it can, which spares the store a copy.
  Digest from_archive(const std::string& path) {
    try {
      return have_imported(
          {.source = path,
           .stamp = std::to_string(stamp_of(status_of(open_file(path, O_RDONLY).get())))});
    } catch (const Error& error) {
      if (error.code() != Code::not_found) throw;
    }
    return have_imported({std::string{base_name(source_.path)}, from_file(path)});
  }

  // It keeps the name that was typed, which may be a link's.
  Digest from_file(const std::string& path) {
    const Fd folder = open_file(std::string{parent_of(path)}, O_PATH | O_DIRECTORY);
    total_ = status_of(open_file(path, O_PATH).get()).st_size;
    return send(path, [&](Capture& capture) {
      return capture.single(folder.get(), std::string{base_name(path)},
                            std::string{base_name(source_.path)});
    });
  }

  Digest from_folder(const std::string& path) {
    if (!server_.home.empty() && path_within(server_.home, path) &&
        !path_within(join_path(server_.home, "nodes"), path)) {
      throw Error{Code::invalid, "this folder holds Sortie's own state"}.hint(
          "'sortie server backup' copies that");
    }
    const Fd folder = open_folder(path);
    // Only the bar needs the size, so it is found beside the work, once that has taken a while.
    const std::jthread measuring{[&](const std::stop_token& stop) {
      for (int i = 0; i < 25 && !stop.stop_requested(); ++i) std::this_thread::sleep_for(10ms);
      try {
        total_ = stop.stop_requested() ? 0 : size_beneath(folder.get(), stop).count;
      } catch (const Error&) {
        // The work itself meets the same trouble, and names it.
      }
    }};
    return send(path, [&](Capture& capture) { return capture.folder(folder.get(), "").value(); });
  }

 private:
  Digest have_imported(api::Import request) {
    request.keep_packed = source_.keep_packed;
    request.encoding = source_.encoding;
    const auto imported = follow_operation<api::Imported>(
        session_, http::with_query("/imports", {{"lease", lease_}}), to_json(request));
    for (const std::string& each : imported.notices) notice(each);
    return imported.snapshot;
  }

  Digest send(const std::string& path, const std::function<Ref(Capture&)>& take) {
    const std::string cache =
        stat_cache_path(session_.home(), server_, "data " + session_.project().value_or("") + path);
    const Ledger earlier = afresh_ ? Ledger{} : Ledger::load(cache);
    std::optional<ProgressBar> bar{std::in_place, "sending", Bytes{}};
    const Progress progress = [&](Bytes more) {
      bar->set_total({total_});
      bar->advance(more);
    };
    const auto admits = [&](const std::string& inside, bool is_folder) {
      if (inside == ".gitignore" &&
          read_file(join_path(path, inside), 1 * KiB) == fetched_results_marker)
        return false;
      return !is_folder || (join_path(path, inside) != session_.home().folder() &&
                            join_path(path, inside) != server_.store);
    };
    api::RemoteSink sink{session_.client(), lease_};
    Upload upload{sink, progress};
    Capture capture{upload,
                    earlier,
                    {.follows_links = source_.follow_links,
                     .trusts_stamps = !on_memory_disk(path),
                     .admits = admits,
                     .passed = progress}};
    const Ref tree = take(capture);
    upload.finish();
    bar.reset();
    const Captured captured = std::move(capture).finish();
    make_room_for_stat_cache(cache);
    captured.ledger.save(cache);
    if (captured.skips > 0) notice("skipped: " + join_some(captured.skipped, most_named));
    if (!captured.stray_links.empty()) {
      notice("these links lead out of the folder, and are stored as links: " +
                 join_some(captured.stray_links, most_named),
             source_.follow_links ? "" : "--follow-links stores what they lead to");
    }
    return tree.digest;
  }

  Session& session_;
  const DataSource& source_;
  const std::string& lease_;
  bool afresh_;
  api::ServerInfo server_;
  std::atomic<int64_t> total_ = 0;
};

}  // namespace

std::string find_data(const std::string& path) {
  if (const auto real = real_path(path)) return *real;
  const bool address = contains(path, "://");
  throw system_error("add", path)
      .hint(address ? "an address starts with s3://, also for OSS and BOS" : "check the path");
}

void send_data(Session& session, const DataSource& source, const std::string& lease, bool afresh,
               api::NewVersion& version) {
  const bool remote = source.path.starts_with("s3://");
  const std::string path = remote ? source.path : find_data(source.path);
  if (!remote && !is_folder(path) && !S_ISREG(status_of(open_file(path, O_PATH).get()).st_mode)) {
    throw Error{Code::invalid, fmt::format("{} is neither a file nor a folder", quote(source.path))}
        .hint("save it as a file first");
  }
  Sender sender{session, source, lease, afresh};
  version.origin = {OriginType::file, path};
  if (remote) {
    version.origin.type = OriginType::s3;
    version.snapshot = sender.from_s3();
  } else if (is_folder(path)) {
    version.origin.type = OriginType::folder;
    version.snapshot = sender.from_folder(path);
  } else if (api::is_archive_name(source.path) && !source.keep_packed) {
    version.origin.type = OriginType::archive;
    version.snapshot = sender.from_archive(path);
  } else {
    const std::string name = lowercase(source.path);
    if (!source.keep_packed && (name.ends_with(".7z") || name.ends_with(".rar")))
      notice("only zip and tar archives are unpacked, so this one is stored as one file");
    version.snapshot = sender.from_file(path);
  }
}

}  // namespace sortie::cli
