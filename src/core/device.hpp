#pragma once

#include <bitset>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace sortie {

// Accelerators of any vendor.
using Gpus = Amount<struct GpusTag, 1000>;
constexpr Gpus one_gpu{Gpus::scale};

// Some of a pool's devices, by their places in its list.
constexpr size_t most_devices = 256;
using DeviceSet = std::bitset<most_devices>;

// What --gpus asks for.
struct DeviceRequest {
  std::string model;  // or a vendor; empty for any
  Gpus count;         // a whole number, or a part of one

  // "2", "T20:1", "0.5" or "A100". Throws Code::invalid.
  static DeviceRequest parse(std::string_view text);
  std::string str() const;
  bool is_share() const { return count.count % Gpus::scale != 0; }
};

// What stays the same about an accelerator. Text that is not known is empty.
struct Device {
  std::string id;  // "nvidia:0"; one of its kind in a pool
  std::string vendor;
  std::string model;
  int index = 0;  // as the vendor's tools and its variable count
  std::string uuid;
  std::string bus;  // "0000:3b:00.0"
  std::optional<Bytes> memory;
  std::string driver;
  std::string cuda;        // the newest that an NVIDIA driver supports
  std::string capability;  // "8.0"
  std::string brand;       // as NVIDIA_REQUIRE_CUDA names it
  std::optional<int> numa;
  std::optional<int> ring;  // devices of one ring are linked to each other
  bool declared = false;

  std::string type;      // what SORTIE_DEVICE says
  std::string variable;  // shows it to a job
  std::string cdi;       // its kind in CDI files
  Strings nodes;         // in /dev, with those that all of its vendor share
};
BOOST_DESCRIBE_STRUCT(Device, (),
                      (id, vendor, model, index, uuid, bus, memory, driver, cuda, capability, brand,
                       numa, ring, declared, type, variable, cdi, nodes))

// What a device does at one moment, as far as its tool says.
struct DeviceUse {
  std::optional<double> utilization;  // per cent
  std::optional<Bytes> memory_used;
  std::optional<double> temperature;  // degrees Celsius
  std::optional<double> power;        // watts
};
BOOST_DESCRIBE_STRUCT(DeviceUse, (), (utilization, memory_used, temperature, power))

struct DeviceReading : Device, DeviceUse {
  std::optional<std::string> fault;  // why it must not be given to a job
  std::optional<std::vector<int>>
      processes;  // that compute on it; none if its tool does not list them
};
BOOST_DESCRIBE_STRUCT(DeviceReading, (Device, DeviceUse), (fault, processes))

// A vendor whose devices could not be read.
struct VendorProblem {
  std::string vendor;
  std::string message;
};
BOOST_DESCRIBE_STRUCT(VendorProblem, (), (vendor, message))

// What is known of a pool's devices.
struct Survey {
  struct Entry {
    DeviceReading device;
    Steady::time_point began, ended;  // when it was read
  };
  std::vector<Entry> entries;
  Strings vendors;  // that the machine has software or cards of
  Strings pending;  // those of them that have not answered yet
  std::vector<VendorProblem> problems;

  std::vector<Device> devices() const;
};

// Whether it is of the requested vendor or model. "A100" names an "NVIDIA A100-SXM4-80GB", as
// does "a100-80g"; "A10" does not.
bool is_named(const Device& device, std::string_view model);
// Who keeps a device busy that no job of ours holds; nothing if it is idle.
std::optional<std::string> outside_use(const DeviceReading& device);

// "1 device", "2 T20 devices", "0.5 of a device"
std::string to_text(const DeviceRequest& request);
// "2 enflame T20 and 1 nvidia V100", or "none".
std::string inventory_text(std::span<const Device> devices);

}  // namespace sortie
