#include "cli/bench_sizes.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace sortie::cli {
namespace {

struct Place {
  std::string pool, flavor;
  DeviceRequest gpus;       // of a node, at most
  bool needs_cpus = false;  // or all ranks of a node might share one
};

// An unknown one is for the server to refuse.
Place pool_place(const std::string& name, std::span<const api::PoolDetail> pools,
                 const JobSpec& asked) {
  Place place{name, "", asked.gpus.value_or(DeviceRequest{})};
  if (!asked.cluster.empty() && !asked.gpus)
    throw Error{Code::usage, "--cluster needs --gpus"}.hint(
        "give those of one machine, or 0 for its CPUs");
  const auto pool =
      name.empty() ? pools.begin() : std::ranges::find(pools, name, &api::PoolDetail::name);
  if (pool == pools.end() || !asked.cluster.empty()) return place;
  const bool is_cloud = pool->type == "aliyun" || pool->type == "aws",
             is_local = pool->type == "local";
  place.needs_cpus = !is_cloud && !is_local && pool->flavors.empty();
  if (is_cloud && place.gpus.count.count > Gpus::scale && place.gpus.model.empty())
    throw Error{Code::usage, "each size would get the cheapest card, and so perhaps another"}.hint(
        "name the model, as in --gpus V100:8");
  if (asked.gpus || (!is_cloud && pool->gpus.count == 0)) return place;
  if (is_local && contains(pool->devices, " and "))
    throw Error{Code::usage, fmt::format("the pool {} has several kinds of devices: {}",
                                         quote(pool->name), printable(pool->devices))}
        .hint("choose one, as in --gpus MODEL:2");
  place.gpus.count = {(is_local ? pool->gpus.count / Gpus::scale / asked.nodes : 1) * Gpus::scale};
  if (place.gpus.count.count == 0)
    throw Error{Code::usage,
                fmt::format("the pool {} has fewer devices than --nodes", quote(pool->name))}
        .hint("give fewer nodes, or --gpus 0 to measure its CPUs");
  return place;
}

Place flavor_place(const std::string& name, std::span<const api::PoolDetail> pools,
                   const JobSpec& asked) {
  Place place{"", name};
  for (const api::PoolDetail& pool : pools) {
    if (const auto flavor = std::ranges::find(pool.flavors, name, &Flavor::name);
        flavor != pool.flavors.end())
      place.gpus = flavor->gpus.value_or(DeviceRequest{});
  }
  place.gpus = asked.gpus.value_or(place.gpus);
  return place;
}

// The devices of one node, one by one, and then whole nodes.
void add_sizes(const JobDraft& base, const Place& place, bool inference,
               const std::vector<int64_t>& chosen, std::vector<JobDraft>& drafts) {
  const int64_t each = std::max<int64_t>(1, place.gpus.count.count / Gpus::scale),
                all = inference ? 1 : each * base.spec.nodes;
  for (const int64_t count : chosen) {
    if (count > all || (count > each && count % each != 0))
      throw Error{
          Code::usage,
          fmt::format("--at {} is not among the sizes, which go up to {} on one node and {} in all",
                      count, each, all)}
          .hint("give --gpus and --nodes for the largest; past one node, take whole nodes");
  }
  for (int64_t count = 1; count <= all; count += count < each ? 1 : each) {
    if (!chosen.empty() && std::ranges::count(chosen, count) == 0) continue;
    JobSpec& spec = drafts.emplace_back(base).spec;
    spec.pool = place.pool;
    spec.flavor = place.flavor;
    spec.nodes = static_cast<int>((count + each - 1) / each);
    spec.gpus =
        DeviceRequest{place.gpus.model, std::min(place.gpus.count, Gpus{count * Gpus::scale})};
    if (place.needs_cpus && !spec.cpus) spec.cpus = {2 * std::min(count, each) * Cpus::scale};
    spec.name = inference ? "bench inference" : fmt::format("bench {}", count);
  }
}

}  // namespace

std::vector<JobDraft> bench_jobs(const JobDraft& largest, std::span<const api::PoolDetail> pools,
                                 const BenchWish& wish) {
  std::vector<JobDraft> drafts;
  for (const std::string& name :
       wish.pools.empty() && wish.flavors.empty() ? Strings{""} : wish.pools)
    add_sizes(largest, pool_place(name, pools, largest.spec), wish.inference, wish.at, drafts);
  for (const std::string& name : wish.flavors)
    add_sizes(largest, flavor_place(name, pools, largest.spec), wish.inference, wish.at, drafts);
  return drafts;
}

}  // namespace sortie::cli
