#include "server/services.hpp"

#include <pwd.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/version.hpp"
#include "pools/local/local_pool.hpp"
#include "sandbox/node_folder.hpp"
#include "server/assets/routes.hpp"
#include "server/images/routes.hpp"
#include "server/jobs/routes.hpp"
#include "server/objects/routes.hpp"
#include "server/pools/routes.hpp"

namespace sortie {
namespace {

db::Identity load_identity(const api::Home& home, db::Database& database, bool adopt) {
  const passwd* account = getpwuid(geteuid());
  const std::string name = account != nullptr ? account->pw_name : fmt::format("user{}", geteuid());
  db::Identity identity;
  database.write([&](db::Transaction& change) { identity = db::ensure_identity(change, name); });
  if (!adopt) return identity;
  adopt_original(home, database, identity);
  return load_identity(home, database, false);
}

std::vector<ConfiguredPool> make_pools(const api::Home& home, const Config& config,
                                       const std::string& bulk_folder, ServerId server) {
  std::vector<ConfiguredPool> pools;
  for (const PoolConfig& pool : config.pools) {
    const std::string folder = node_folder_of(bulk_folder, pool.name, server);
    pools.push_back({pool, local_pool({home, folder, pool.cpus, pool.memory, pool.cache,
                                       pool.devices, pool.machine})});
  }
  return pools;
}

std::map<std::string, Resources> capacities(const std::vector<ConfiguredPool>& pools) {
  std::map<std::string, Resources> all;
  for (const ConfiguredPool& each : pools) all[each.config.name] = each.pool->capacity();
  return all;
}

}  // namespace

Services::Services(api::Home home, Config config, bool adopt, std::string token,
                   std::function<void()> stop)
    : home_(std::move(home)),
      config_(std::move(config)),
      token_(std::move(token)),
      stop_(std::move(stop)),

      database_(home_.path("state.db")),
      identity_(load_identity(home_, database_, adopt)),
      bulk_(open_bulk_place(home_, config_, database_, identity_)),
      store_(database_, *bulk_.packs, identity_.server, bulk_.confirm),
      pools_(make_pools(home_, config_, bulk_.folder, identity_.server)),
      board_(capacities(pools_),
             [this](const std::string& pool, Duration age) {
               jobs_.find_pool(pool)->pool->ask_devices(age);
             }),
      lifecycle_(database_, board_, changes_,
                 [this](const std::string& pool) {
                   if (const auto bell = bells_.find(pool); bell != bells_.end())
                     bell->second.ring();
                 }),
      jobs_{database_,
            store_,
            lifecycle_,
            board_,
            changes_,
            gauges_,
            pools_,
            config_.limits,
            bulk_.folder,
            std::bind_front(&Upkeep::note_garbage, &upkeep_),
            identity_.former && !config_.store.empty(),
            config_.flavors,
            config_.registries},
      assets_{database_, store_, config_.limits, config_.s3, jobs_.note_garbage},
      upkeep_(jobs_, {home_, config_, identity_, store_, bulk_.folder}),
      router_(routes(), std::bind_front(&Services::authenticate, this)) {
  for (const ConfiguredPool& pool : pools_) bells_[pool.config.name];
}

void Services::start_pools() {
  database_.read([&](db::Session& session) {
    for (const db::Run& run : db::open_runs(session)) {
      const db::JobRow job = db::get_job(session, run.job);
      if (job.held || jobs_.find_pool(job.spec.pool) != nullptr) continue;
      throw Error{Code::invalid, fmt::format("server.yaml has no pool {}, in which job {} runs",
                                             quote(job.spec.pool), run.job.count)}
          .hint("keep the pool until its jobs have ended");
    }
  });
  // The first step fills the board.
  lifecycle_.step([&](Lifecycle::Step& step) {
    for (const ConfiguredPool& each : pools_)
      step.board().set_survey(each.config.name, each.pool->survey());
  });
  for (const ConfiguredPool& pool : pools_) {
    loops_.emplace_back(lifecycle_, pool, bells_.at(pool.config.name));
  }
}

Routes Services::routes() {
  Routes all;
  add_job_routes(all, jobs_);
  add_output_routes(all, jobs_);
  add_experiment_routes(all, jobs_);
  add_object_routes(all, store_);
  add_asset_routes(all, assets_);
  add_image_routes(all, jobs_);
  add_pool_routes(all, jobs_);
  add_upkeep_routes(all, upkeep_);
  all.push_back({.method = "GET",
                 .path = "/server",
                 .name = "getServer",
                 .summary = "The server, its limits and its pools",
                 .gives = {json_of<api::ServerInfo>()},
                 .handle = [this](const Call&) { return json_reply(info()); }});
  all.push_back({.method = "POST",
                 .path = "/server/stop",
                 .name = "stopServer",
                 .summary = "Stop the server; running jobs go on",
                 .statuses = {204},
                 .handle = [this](const Call&) {
                   stop_();
                   return http::Reply{204};
                 }});
  return all;
}

Caller Services::authenticate(std::string_view token, const http::Peer& peer) {
  if (peer.user && peer.user != geteuid()) {
    throw Error{Code::forbidden, "this is another user's personal server"};
  }
  if (token.empty() ? peer.user.has_value() : same_secret(token, token_)) {
    return {identity_.administrator};
  }
  return database_.read([&](db::Session& session) {
    const auto run = run_of_token(session, token);
    // The original's runners are not dismissed, which would end their jobs. They wait for --adopt.
    if (identity_.former && contains(token, ".") && (!run || db::get_job(session, run->job).held)) {
      throw Error{Code::unreachable,
                  "this server is a backup that has not adopted its original's jobs"};
    }
    if (!run) {
      throw Error{Code::unauthorized,
                  token.empty() ? "this request has no token" : "this token is not valid"}
          .hint("send 'Authorization: Bearer TOKEN', with the token in server.json in SORTIE_HOME");
    }
    return Caller{db::get_job(session, run->job).owner, RunKey{run->job, run->attempt, run->node}};
  });
}

api::ServerInfo Services::info() {
  api::ServerInfo info{
      identity_.server,           std::string{version()}, "personal",  getpid(),    host_name(),
      "unix://" + home_.socket(), home_.folder(),         bulk_.shown, started_at_, jobs_.limits};
  info.generation = database_.read(db::store_generation);
  if (identity_.former) info.backup_of = identity_.former->home;
  for (const ConfiguredPool& pool : pools_) {
    board_.describe_load(
        info.pools.emplace_back(api::PoolInfo{pool.config.name, pool.config.type}));
  }
  return info;
}

}  // namespace sortie
