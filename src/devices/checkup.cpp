#include "devices/checkup.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "devices/cdi.hpp"
#include "devices/discovery.hpp"

namespace sortie {
namespace {

std::string remedy_for(const VendorProblem& problem) {
  const std::string words = lowercase(problem.message);
  if (contains(words, "mismatch"))
    return "the driver was updated while the old one is loaded: restart the machine";
  if (contains(words, "in time"))
    return "the driver may hang: look at dmesg, and restart the machine; if it is only slow, raise "
           "the pool's 'probe_timeout' in server.yaml";
  if (contains(words, "permission"))
    return "ask to join the group that owns its nodes in /dev, and restart the server";
  return "see that the driver is loaded and the vendor's tool runs; or declare the devices in "
         "server.yaml";
}

void examine_vendor(const std::string& vendor, const Survey& survey, const Strings& cdi_folders,
                    std::vector<Finding>& findings) {
  std::vector<Device> devices = survey.devices();
  std::erase_if(devices, [&](const Device& device) { return device.vendor != vendor; });
  if (devices.empty()) return;
  const Device& first = devices.front();
  findings.push_back(
      {"devices", Health::ok,
       fmt::format("{}{}{}{}", inventory_text(devices), first.declared ? ", as declared" : "",
                   first.driver.empty() ? "" : ", driver " + first.driver,
                   first.cuda.empty() ? "" : ", up to CUDA " + first.cuda)});
  if (exists("/dev/nvidiactl") && !exists("/dev/nvidia-uvm") && vendor == nvidia().name)
    findings.push_back({"devices", Health::warning,
                        "there is no /dev/nvidia-uvm, so CUDA fails in images",
                        "run: nvidia-modprobe -u -c=0"});
  std::set<std::string> closed;
  for (const Device& device : devices) {
    for (const std::string& node : device.nodes) {
      if (exists(node) && access(node.c_str(), R_OK | W_OK) != 0) closed.insert(node);
    }
  }
  if (!closed.empty())
    findings.push_back({"devices", Health::problem,
                        "you may not open " + join_some({closed.begin(), closed.end()}, 4),
                        "ask to join the group that owns them, and restart the server"});
  Strings problems;
  if (edits_from_cdi(devices, cdi_folders, problems)) {
    findings.push_back({"cdi", Health::ok,
                        fmt::format("images get the {} devices as their CDI file says", vendor)});
  } else if (!first.cdi.empty()) {
    findings.push_back({"cdi", Health::warning,
                        fmt::format("no CDI file has all of {}, so images get the nodes and "
                                    "libraries that Sortie knows of",
                                    first.cdi),
                        fmt::format("the vendor's container toolkit writes one{}",
                                    vendor == nvidia().name
                                        ? ": nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml"
                                        : "")});
  }
  for (const std::string& problem : problems)
    findings.push_back({"cdi", Health::warning, problem, "generate that file again, or remove it"});
}

}  // namespace

std::vector<Finding> examine_devices(const Survey& survey, bool declared,
                                     const Strings& cdi_folders) {
  std::vector<Finding> findings;
  for (const std::string& vendor : survey.vendors)
    examine_vendor(vendor, survey, cdi_folders, findings);
  for (const Survey::Entry& entry : survey.entries) {
    if (const auto& fault = entry.device.fault)
      findings.push_back({"devices", Health::problem, entry.device.id + " " + *fault,
                          "jobs pass it over until the vendor's tool reports it sound"});
  }
  for (const VendorProblem& problem : survey.problems)
    findings.push_back({"devices", Health::problem, problem.message, remedy_for(problem)});
  for (const std::string& vendor : survey.pending)
    findings.push_back({"devices", Health::warning,
                        fmt::format("the tools of {} have not answered yet", vendor),
                        "try again in a while; a driver that hangs shows in dmesg"});
  for (const Vendor* vendor : all_vendors()) {
    const Strings cards = declared || std::ranges::count(survey.vendors, vendor->name) > 0
                              ? Strings{}
                              : cards_on_bus(*vendor);
    if (cards.empty()) continue;
    findings.push_back(
        {"devices", Health::problem,
         fmt::format("the bus has {} from {}, and the server found no {}",
                     counted(std::ssize(cards), "card"), vendor->name, vendor->tool),
         "install the driver, or put that tool on the PATH, and restart the server"});
  }
  if (findings.empty())
    findings.push_back(
        {"devices", Health::ok, "there are no accelerators, so jobs run on the processors"});
  return findings;
}

}  // namespace sortie
