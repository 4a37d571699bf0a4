#include "devices/nvml.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "devices/facts.hpp"

namespace sortie {
namespace {

using Handle = void*;
constexpr int success = 0, lost = 15, reset_required = 16;

struct PciInfo {
  std::array<char, 16> legacy_id;
  unsigned domain, bus, device, device_id, subsystem_id;
  std::array<char, 32> id;
};
struct MemoryInfo {
  uint64_t total, free, used;
};
struct Rates {
  unsigned gpu, memory;
};
struct ProcessInfo {
  unsigned pid;
  uint64_t memory;
  unsigned gpu_instance, compute_instance;
};

class Library {
 public:
  explicit Library(const std::string& path)
      : handle_(dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
    if (handle_ == nullptr) throw Error{Code::system, dlerror()};
  }

  // -1 if this release lacks the function.
  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const {
    const auto found = reinterpret_cast<int (*)(Arguments...)>(dlsym(handle_, name));
    return found != nullptr ? found(arguments...) : -1;
  }

  // What the function writes through its last argument.
  template <class Value, class... Arguments>
  std::optional<Value> get(const char* name, Arguments... arguments) const {
    Value value{};
    return call(name, arguments..., &value) == success ? std::optional{value} : std::nullopt;
  }

  template <class... Arguments>
  std::string text(const char* name, Arguments... arguments) const {
    std::array<char, 128> buffer{};
    return call(name, arguments..., buffer.data(), 96U) == success ? buffer.data() : "";
  }

 private:
  void* handle_;
};

std::string meaning_of(int code) {
  if (code == 4) return "no permission";
  if (code == 9) return "the driver is not loaded";
  return code == 18 ? "driver/library version mismatch" : fmt::format("error {}", code);
}

void add_nvidia_facts(const Library& nvml, Handle card, DeviceReading& device) {
  if (const auto cuda = nvml.get<int>("nvmlSystemGetCudaDriverVersion_v2"))
    device.cuda = fmt::format("{}.{}", *cuda / 1000, *cuda % 1000 / 10);
  if (int major = 0, minor = 0;
      nvml.call("nvmlDeviceGetCudaComputeCapability", card, &major, &minor) == success)
    device.capability = fmt::format("{}.{}", major, minor);
  constexpr std::array brands{"unknown",    "quadro",      "tesla",     "nvs",       "grid",
                              "geforce",    "titan",       "vapps",     "vpc",       "vcs",
                              "vws",        "cloudgaming", "quadrortx", "nvidiartx", "nvidia",
                              "geforcertx", "titanrtx"};
  if (const auto brand = nvml.get<unsigned>("nvmlDeviceGetBrand", card);
      brand && *brand < brands.size())
    device.brand = brands.at(*brand);

  constexpr int uncorrected = 1, since_boot = 0;
  if (nvml.get<uint64_t>("nvmlDeviceGetTotalEccErrors", card, uncorrected, since_boot) > 0U)
    device.fault = "has uncorrected memory errors";
  if (unsigned other = 0;
      nvml.get<unsigned>("nvmlDeviceGetRemappedRows", card, &other, &other, &other) > 0U)
    device.fault = "has memory rows that could not be remapped";
  if (unsigned mode = 0; nvml.get<unsigned>("nvmlDeviceGetMigMode", card, &mode) && mode != 0)
    device.fault = mig_fault;
}

void add_iluvatar_facts(const Library& ixml, Handle card, DeviceReading& device) {
  if (unsigned single = 0; ixml.get<unsigned>("ixmlDeviceGetEccErros", card, &single) > 0U)
    device.fault = "has uncorrected memory errors";
  const uint64_t mask = ixml.get<uint64_t>("ixmlDeviceGetHealth", card).value_or(0);
  constexpr std::array faults{
      "SYSHUB", "memory controller", "temperature", "voltage", "ECC", "memory", "PCIe"};
  Strings named;
  for (size_t bit = 0; bit < faults.size(); ++bit) {
    if ((mask >> bit & 1) != 0) named.emplace_back(faults.at(bit));
  }
  if (mask != 0)
    device.fault = fmt::format("reports a fault ({})",
                               named.empty() ? std::to_string(mask) : join(named, ", "));
}

std::optional<std::vector<int>> processes_on(const Library& nvml, Handle card) {
  std::vector<ProcessInfo> found(512);
  for (const char* name :
       {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetComputeRunningProcesses_v2"}) {
    auto count = static_cast<unsigned>(found.size() / 2);
    if (nvml.call(name, card, &count, found.data()) != success) continue;
    std::vector<int> pids;
    for (const ProcessInfo& process : std::span{found}.first(std::min<size_t>(count, found.size())))
      pids.push_back(static_cast<int>(process.pid));
    return pids;
  }
  return std::nullopt;
}

DeviceReading read_card(const Vendor& vendor, const Library& nvml, unsigned index) {
  Handle card = nullptr;
  MemoryInfo memory{};
  int code = nvml.call("nvmlDeviceGetHandleByIndex_v2", index, &card);
  const auto minor =
      code == success ? nvml.get<int>("nvmlDeviceGetMinorNumber", card) : std::nullopt;
  DeviceReading device = vendor.device(static_cast<int>(index), minor);
  device.driver = nvml.text("nvmlSystemGetDriverVersion");
  if (code == success) {
    device.model = nvml.text("nvmlDeviceGetName", card);
    device.uuid = nvml.text("nvmlDeviceGetUUID", card);
    code = nvml.call("nvmlDeviceGetMemoryInfo", card, &memory);
  }
  if (card == nullptr || code == lost || code == reset_required) {
    device.fault = code == lost             ? "has fallen off the bus"
                   : code == reset_required ? "needs a reset"
                                            : "cannot be opened: " + meaning_of(code);
    return device;
  }
  if (code == success) {
    device.memory = {static_cast<int64_t>(memory.total)};
    device.memory_used = {static_cast<int64_t>(memory.used)};
  }
  if (const auto pci = nvml.get<PciInfo>("nvmlDeviceGetPciInfo_v3", card))
    device.bus = bus_address(pci->domain, pci->bus, pci->device, 0);
  if (const auto rates = nvml.get<Rates>("nvmlDeviceGetUtilizationRates", card))
    device.utilization = rates->gpu;
  if (const auto degrees = nvml.get<unsigned>("nvmlDeviceGetTemperature", card, 0))
    device.temperature = *degrees;
  if (const auto milliwatts = nvml.get<unsigned>("nvmlDeviceGetPowerUsage", card))
    device.power = *milliwatts / 1000.0;
  device.processes = processes_on(nvml, card);
  (&vendor == &nvidia() ? add_nvidia_facts : add_iluvatar_facts)(nvml, card, device);
  return device;
}

}  // namespace

Readings read_through_library(const Vendor& vendor, const std::string& path) {
  const Library nvml{path};
  unsigned count = 0;
  int code = nvml.call("nvmlInit_v2");
  if (code == success) code = nvml.call("nvmlDeviceGetCount_v2", &count);
  if (code != success) throw Error{Code::system, meaning_of(code)};
  Readings devices;
  for (unsigned index = 0; index < std::min<size_t>(count, most_devices); ++index)
    devices.push_back(read_card(vendor, nvml, index));
  nvml.call("nvmlShutdown");
  return devices;
}

}  // namespace sortie
