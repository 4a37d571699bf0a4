#include "api/transfer.hpp"
#include "base/enums.hpp"
#include "cli/commands/commands.hpp"
#include "cli/data_source.hpp"
#include "cli/job_text.hpp"
#include "cli/terminal.hpp"

namespace sortie::cli {
namespace {

api::AddedVersion publish(Session& session, AssetKind kind, const Arguments& arguments) {
  const std::string lease = random_hex(8);
  const std::string route =
      http::with_query(api::asset_path(kind, arguments.words[0]) + "/versions", {{"lease", lease}});
  const DataSource source{arguments.words.size() > 1 ? arguments.words[1] : "",
                          arguments.has("--keep-packed"), arguments.has("--follow-links"),
                          arguments.value("--encoding").value_or("")};
  api::NewVersion version{arguments.value("--description")};
  if (const auto job = arguments.value("--from-job")) {
    version.origin = {OriginType::job, source.path,
                      as_usage("--from-job", [&] { return parse_job_id(*job); })};
  } else if (source.path.empty()) {
    throw Error{Code::usage, "there is nothing to add"}.hint(fmt::format(
        "give a path, as in 'sortie {} add NAME PATH', or --from-job JOB", name_of(kind)));
  } else if (arguments.has("--in-place")) {
    version.origin = {OriginType::in_place, session.remote() && source.path.starts_with('/')
                                                ? normal_path(source.path)
                                                : find_data(source.path)};
  }
  const bool sends = version.origin.type == OriginType::upload;
  return api::with_second_upload([&](bool afresh) {
    if (sends) send_data(session, source, lease, afresh, version);
    return session.client().send<api::AddedVersion>("POST", route, version);
  });
}

int add(AssetKind kind, Session& session, const Arguments& arguments) {
  as_usage("", [&] { validate_asset_name(arguments.words[0]); });
  for (const char* flag : {"--keep-packed", "--follow-links", "--encoding"})
    arguments.exclude({"--from-job", "--in-place", flag});
  const api::AddedVersion added = publish(session, kind, arguments);
  for (const std::string& each : added.notices) notice(each);
  if (!added.created && added.mended) {
    notice(
        fmt::format("{} is the same, and what the store had lost of it is mended", to_text(added)));
  } else if (!added.created) {
    notice(fmt::format("nothing has changed since {}", to_text(added)));
  } else if (added.path) {
    notice(
        fmt::format("added {}; jobs that take it are not exactly repeatable", input_text(added)));
  } else {
    notice(fmt::format("added {}, for which the store grew by {}", input_text(added),
                       to_text(added.stored)));
  }
  arguments.json() ? print_json(added) : print(to_text(added) + "\n");
  return 0;
}

}  // namespace

Command asset_add_command(AssetKind kind) {
  return asset_command(
      kind,
      {"{} add",
       "NAME [PATH]",
       "Add a version of a {}",
       "PATH is a folder, a file, a zip or tar archive, or s3://BUCKET/PREFIX. Ignore files do not "
       "apply.\n"
       "Only what is new is stored, and an add that was cut off goes on where it stopped.",
       {{"-m,--description", "TEXT", "What this version is"},
        {"--from-job", "JOB", "Take that job's results, or PATH in them"},
        {"--in-place", "", "Only name the data where it lies, on a disk that jobs see"},
        {"--keep-packed", "", "Store an archive as one file"},
        {"--encoding", "NAME",
         "Of the names in an archive; for a zip file, UTF-8 and GBK are found out"},
        {"--follow-links", "", "Store what links lead to, where that lies outside the folder"},
        json_flag},
       kind == AssetKind::dataset
           ? "sortie dataset add mnist ./mnist -m 'As downloaded'\nsortie dataset add faces "
             "faces.zip"
           : "sortie model add lenet --from-job 12\nsortie model add bert ./bert-base",
       std::bind_front(add, kind)});
}

}  // namespace sortie::cli
