#pragma once

#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "core/device.hpp"

namespace sortie {

struct Vendor;

// A vendor's command-line tool on this machine.
class Tool {
 public:
  Tool(const Vendor& vendor, std::string path, Duration patience, std::stop_token stop = {})
      : vendor_(vendor), path_(std::move(path)), patience_(patience), stop_(std::move(stop)) {}

  // Its output. Throws if it fails, or takes too long.
  std::string ask(const Strings& arguments, const std::string& folder = {}) const;

 private:
  const Vendor& vendor_;
  std::string path_;
  Duration patience_;
  std::stop_token stop_;
};

using Readings = std::vector<DeviceReading>;

// All that Sortie knows of one maker of accelerators.
struct Vendor {
  std::string name;
  std::string pci;               // its PCI vendor id
  std::string type;              // what SORTIE_DEVICE says
  std::string variable;          // that frameworks read
  std::string hidden;            // its value for no device at all
  std::string runtime_variable;  // that the vendor's container runtime reads
  std::string cdi;
  Strings own_nodes;  // "{}" stands for the device's minor number
  Strings shared_nodes;

  std::string tool;
  std::string library;  // that has NVML's functions
  Strings folders;      // where either may lie, beside the usual places
  // What a container needs of the driver where there is no CDI file: whole paths, and the starts of
  // libraries' names.
  Strings host_paths, host_libraries;

  Readings (*read)(const Tool&) = nullptr;
  // Quicker than read(), where it gives no more than the index, the uuid and the use.
  Readings (*sample)(const Tool&) = nullptr;
  // Before each reading of the server's.
  void (*prepare)(Duration patience) = nullptr;
  // Adds what follows from a device's model, index or bus.
  void (*complete)(Device&) = nullptr;

  DeviceReading device(int index, std::optional<int> minor = {}) const;
  std::optional<std::string> find_tool() const;
  std::optional<std::string> find_library() const;
  // Where its libraries may lie.
  Strings library_folders() const;
};

const Vendor& amd();
const Vendor& ascend();
const Vendor& cambricon();
const Vendor& enflame();
const Vendor& iluvatar();
const Vendor& nvidia();

std::span<const Vendor* const> all_vendors();
const Vendor* find_vendor(std::string_view name);

}  // namespace sortie
