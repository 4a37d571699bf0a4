#include "pools/cloud/cloud_pool.hpp"

#include "db/clusters.hpp"

namespace sortie {
namespace {

Tenant tenant_of(const Launch& launch) {
  return {launch.job,
          launch.attempt,
          launch.token,
          launch.spec.nodes,
          launch.spec.image.has_value(),
          launch.spec.grace};
}

Observed sight_of(const ClusterRecord& record) {
  const Tenant& tenant = record.tenant.value();
  Observed seen{tenant.attempt, !tenant.is_over(), record.label()};
  if (tenant.is_over()) {
    seen.fate = tenant.fate.value_or(Fate{});
  } else if (!tenant.begun) {
    seen.waiting = record.reason;
  }
  return seen;
}

}  // namespace

CloudPool::CloudPool(const CloudContext& context)
    : EnginePool(context.engine), yard_(context, architecture()) {}

// Their threads call changed() until they have ended.
CloudPool::~CloudPool() {
  watch({});
  rentals_.clear();
}

void CloudPool::watch(std::function<void()> on_change) {
  const bool starts = static_cast<bool>(on_change);
  std::unique_lock lock{change_mutex_};
  on_change_ = std::move(on_change);
  lock.unlock();
  if (!starts) return;
  std::vector<ClusterRecord> records;
  for (const std::string& stored : yard_.database.read(
           [&](db::Session& session) { return db::open_clusters(session, yard_.owner); }))
    yard_.enter(records.emplace_back(read_record(stored)).id);
  for (ClusterRecord& record : records) open(std::move(record));
  if (!context_.access.addresses.empty()) sweeper_ = std::jthread{[this] { sweep_once(); }};
}

// For what was made after the backup that this server was restored from. A pool that has never had
// a key has made nothing.
void CloudPool::sweep_once() try {
  if (yard_.database.read(
          [&](db::Session& session) { return db::pool_value(session, yard_.owner, "key"); }))
    yard_.clear();
} catch (const Error&) {
  // The end of every cluster sweeps too.
}

void CloudPool::changed() {
  const std::scoped_lock lock{change_mutex_};
  if (on_change_) on_change_();
}

void CloudPool::open(ClusterRecord record) {
  yard_.enter(record.id);
  if (record.state > ClusterState::releasing) yard_.leave(record.id);
  const std::scoped_lock lock{mutex_};
  std::erase_if(rentals_, [](const auto& rental) { return rental->is_finished(); });
  rentals_.push_back(std::make_shared<Rental>(yard_, std::move(record), [this] { changed(); }));
}

std::vector<std::shared_ptr<Rental>> CloudPool::rentals() const {
  const std::scoped_lock lock{mutex_};
  return rentals_;
}

void CloudPool::launch(const Launch& launch) {
  const auto has_it = [&](const auto& rental) {
    const auto tenant = rental->record().tenant;
    return tenant && tenant->attempt == launch.attempt;
  };
  if (std::ranges::any_of(rentals(), has_it) ||
      std::ranges::count(applicants_, launch.attempt,
                         [](const Applicant& each) { return each.launch.attempt; }) > 0)
    return;
  applicants_.push_back({launch});
  changed();
}

bool CloudPool::move_in(const Launch& launch, Applicant& applicant) {
  const std::string& name = launch.spec.cluster;
  const auto rental = find(name);
  const auto refuse_if_gone = [&](bool gone) {
    if (gone)
      throw Error{Code::not_found, fmt::format("the cluster {} has been released", quote(name))}
          .hint("bring it up again, or leave out --cluster");
  };
  refuse_if_gone(!rental);
  applicant.waiting.reset();
  rental->change([&](ClusterRecord& record) {
    refuse_if_gone(record.goal == ClusterGoal::gone || launch.spec.nodes > record.wish.nodes);
    if (record.tenant) {
      applicant.waiting = {
          "cluster_busy", fmt::format("the cluster {} runs job {}", name, record.tenant->job.count),
          ""};
    } else if (record.goal == ClusterGoal::stopped) {
      applicant.waiting = {"cluster_stopped", fmt::format("the cluster {} is stopped", name),
                           "start it with: sortie cluster start " + name};
    } else {
      record.tenant = tenant_of(launch);
    }
  });
  return !applicant.waiting;
}

bool CloudPool::admit(Applicant& applicant) try {
  const Launch& launch = applicant.launch;
  JobSpec& spec = applicant.launch.spec;
  if (applicant.fate) return false;
  if (!spec.cluster.empty()) return move_in(launch, applicant);
  if (!spec.quote)
    throw Error{Code::unconfirmed, "no price was agreed to, as its pool was no cloud then"}.hint(
        "submit it again");
  const std::scoped_lock lock{admission_mutex_};
  if (const auto terms = retimed_.extract(launch.job); terms && terms.mapped().first > spec.time)
    std::tie(spec.time, spec.quote) = terms.mapped();
  if ((applicant.waiting =
           obstacle(spec.nodes, cost_of(spec.quote->highest, life_of(spec)), spec.quote->currency)))
    return false;
  ClusterRecord record{{.id = random_hex(8),
                        .pool = context_.name,
                        .reason = Reason{"creating_machines", "its machines are being chosen", ""},
                        .machines = std::vector<ClusterMachine>(static_cast<size_t>(spec.nodes)),
                        .job = launch.job,
                        .created_at = now(),
                        .deadline = now() + life_of(spec)}};
  record.wish = wish_of(spec);
  record.wish.max_price = spec.quote->highest;
  record.machines_deadline = record.deadline;
  record.life = life_of(spec);
  record.allowance = spec.quote->most;
  for (const Cluster& earlier : clusters(true, launch.job))
    record.allowance = record.allowance - earlier.cost;
  record.tenant = tenant_of(launch);
  store_record(yard_, record);
  open(std::move(record));
  return true;
} catch (const Error& error) {
  if (error.code() == Code::no_space) throw;
  applicant.fate = {Cause::not_started, reason_from(error)};
  if (error.code() == Code::not_found) applicant.fate->reason.code = "cluster_gone";
  return false;
}

std::vector<Observed> CloudPool::list() {
  for (auto each = applicants_.begin(); each != applicants_.end();)
    each = admit(*each) ? applicants_.erase(each) : each + 1;
  std::vector<Observed> all;
  for (const Applicant& each : applicants_)
    all.push_back({each.launch.attempt, !each.fate, "", each.waiting, each.fate});
  for (const auto& rental : rentals()) {
    if (const ClusterRecord record = rental->record(); record.tenant)
      all.push_back(sight_of(record));
  }
  return all;
}

void CloudPool::release(AttemptId attempt) {
  std::erase_if(applicants_, [&](const Applicant& each) { return each.launch.attempt == attempt; });
  for (const auto& rental : rentals()) {
    rental->change([&](ClusterRecord& record) {
      if (!record.tenant || record.tenant->attempt != attempt) return;
      if (!record.is_kept()) record.goal = ClusterGoal::gone;
      if (!record.is_kept()) record.reason = record.end;
      record.tenant.reset();
    });
  }
}

std::optional<Overview> CloudPool::overview() {
  yard_.provider->region();  // throws without an access key
  Overview overview;
  int64_t machines = 0;
  for (const Cluster& cluster : clusters(false)) {
    if (!cluster.offer || cluster.state > ClusterState::releasing) continue;
    const auto count = std::ssize(cluster.machines);
    const Resources size =
        Resources{cluster.offer->cpus, cluster.offer->memory} * static_cast<int>(count);
    const Gpus gpus{cluster.offer->gpus * count * Gpus::scale};
    machines += count;
    overview.capacity = overview.capacity + size;
    overview.gpus += gpus;
    if (cluster.job || cluster.state != ClusterState::ready) continue;
    overview.free = overview.free + size;
    overview.free_gpus += gpus;
  }
  overview.devices = fmt::format("as 'sortie cluster offers' lists them; {} rented now",
                                 counted(machines, "machine"));
  return overview;
}

std::vector<Finding> CloudPool::examine() {
  std::vector<Finding> findings;
  const auto look = [&](const char* subject, const std::function<Finding()>& find) {
    try {
      findings.push_back(find());
    } catch (const Error& error) {
      findings.push_back({"", Health::problem, error.what(), error.hint()});
    }
    findings.back().subject = subject;
  };
  look("ssh", [] {
    return Finding{"", Health::ok, printable(openssh_program("ssh")) + " reaches its machines"};
  });
  look("cloud", [&] {
    const auto found = yard_.market.offers({}, 1).offers;
    yard_.provider->machines();
    if (found.empty())
      return Finding{"", Health::warning, "it offers no machine without devices",
                     "check the pool's 'types' and 'zones'"};
    yard_.market.image_for(found.front());
    return Finding{
        "", Health::ok,
        fmt::format("it takes the access key, and has machines in {}", yard_.provider->region())};
  });
  if (findings.back().health == Health::problem) return findings;
  look("bucket", [&] {
    const auto depot = yard_.depot();
    if (!depot)
      return Finding{
          "", Health::warning,
          "it has none, so results are lost if the server is away until the machines' deadline",
          "make one with: sortie cluster bucket --pool " + context_.name};
    depot->try_out();
    return Finding{"", Health::ok,
                   fmt::format("{} takes results while the server is away", depot->place.bucket)};
  });
  if (context_.team && !settings().shared.empty())
    findings.push_back({"isolation", Health::warning,
                        "every user's jobs are root on the shared file system",
                        "remove 'shared', unless all users trust each other"});
  if (settings().ssh_from.empty())
    findings.push_back({"firewall", Health::warning,
                        "SSH is open to all addresses until a machine has told the server's, and "
                        "while none can be reached",
                        "list the server's public networks under the pool's 'ssh_from'"});
  return findings;
}

}  // namespace sortie
