// Stands in for NVIDIA's libnvidia-ml.so.1 and, with -DIXML, for Iluvatar's libixml.so, which has
// the same functions. It answers from the file that smi_tools.py keeps beside it.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { ok, uninitialised, bad_argument, not_supported, too_small = 7, no_driver = 9, lost = 15 };
enum { mib = 1 << 20 };

typedef unsigned long long Count;
typedef struct {
  unsigned minor, bus, utilization, temperature, milliwatts, pid;
  Count memory, used;
  int major_capability, minor_capability;
  char fault[32], uuid[64], model[64];
} Card;
typedef struct {
  char legacy_id[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char id[32];
} Pci;
typedef struct {
  Count total, free, used;
} Memory;
typedef struct {
  unsigned gpu, memory;
} Rates;
typedef struct {
  unsigned pid;
  Count memory;
  unsigned gpu_instance, compute_instance;
} Process;

static Card cards[16];
static unsigned count;
static int started, cuda;
static char driver[32];

static int has(const Card* card, const char* fault) { return strcmp(card->fault, fault) == 0; }

static int copy(const char* text, char* buffer, unsigned length) {
  if (strlen(text) >= length) return too_small;
  strcpy(buffer, text);
  return ok;
}

static int read_card(FILE* file, Card* card) {
  return fscanf(file, "%u %u %u %u %u %u %llu %llu %d.%d %31s %63s %63[^\n]", &card->minor,
                &card->bus, &card->utilization, &card->temperature, &card->milliwatts, &card->pid,
                &card->memory, &card->used, &card->major_capability, &card->minor_capability,
                card->fault, card->uuid, card->model) == 13;
}

int nvmlInit_v2(void) {
  Dl_info self;
  char path[4096], mishap[32] = "";
  dladdr(&count, &self);
  snprintf(path, sizeof path, "%s.state", self.dli_fname);
  FILE* file = fopen(path, "r");
  if (file == NULL) return no_driver;
  started = fscanf(file, "%31s %31s %d", mishap, driver, &cuda) == 3;
  for (count = 0; count < 16 && read_card(file, &cards[count]);) ++count;
  fclose(file);

  if (strcmp(mishap, "hang") == 0) pause();
  if (strcmp(mishap, "crash") == 0) raise(SIGKILL);
  if (strcmp(mishap, "chatter") == 0) dprintf(STDOUT_FILENO, "[WARN] [] no settings found\n");
  if (strcmp(mishap, "mismatch") == 0) return 18;
  return strcmp(mishap, "unloaded") == 0 ? no_driver : ok;
}

int nvmlShutdown(void) { return started ? ok : uninitialised; }

int nvmlSystemGetDriverVersion(char* buffer, unsigned length) {
  return copy(driver, buffer, length);
}

int nvmlSystemGetCudaDriverVersion_v2(int* version) {
  *version = cuda;
  return ok;
}

int nvmlDeviceGetCount_v2(unsigned* found) {
  *found = count;
  return started ? ok : uninitialised;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Card** card) {
  if (index >= count) return bad_argument;
  if (has(&cards[index], "lost")) return lost;
  *card = &cards[index];
  return ok;
}

int nvmlDeviceGetName(Card* card, char* buffer, unsigned length) {
  return copy(card->model, buffer, length);
}

int nvmlDeviceGetUUID(Card* card, char* buffer, unsigned length) {
  return copy(card->uuid, buffer, length);
}

int nvmlDeviceGetMinorNumber(Card* card, unsigned* minor) {
  *minor = card->minor;
  return ok;
}

int nvmlDeviceGetPciInfo_v3(Card* card, Pci* pci) {
  *pci = (Pci){.bus = card->bus};
  snprintf(pci->id, sizeof pci->id, "00000000:%02X:00.0", card->bus);
  return ok;
}

int nvmlDeviceGetMemoryInfo(Card* card, Memory* memory) {
  *memory = (Memory){card->memory * mib, (card->memory - card->used) * mib, card->used * mib};
  return ok;
}

int nvmlDeviceGetUtilizationRates(Card* card, Rates* rates) {
  *rates = (Rates){card->utilization, 1};
  return has(card, "mig") ? not_supported : ok;
}

int nvmlDeviceGetTemperature(Card* card, int sensor, unsigned* degrees) {
  *degrees = card->temperature;
  return sensor == 0 ? ok : bad_argument;
}

int nvmlDeviceGetPowerUsage(Card* card, unsigned* milliwatts) {
  *milliwatts = card->milliwatts;
  return ok;
}

int nvmlDeviceGetCudaComputeCapability(Card* card, int* major, int* minor) {
  *major = card->major_capability;
  *minor = card->minor_capability;
  return ok;
}

#ifdef IXML

int ixmlDeviceGetHealth(Card* card, Count* mask) {
  *mask = has(card, "hot") ? 0x4 : 0;
  return ok;
}

int ixmlDeviceGetEccErros(Card* card, unsigned* single_bit, unsigned* double_bit) {
  *single_bit = 3;
  *double_bit = has(card, "ecc");
  return ok;
}

#else

// Every card has corrected errors, which are no fault.
int nvmlDeviceGetTotalEccErrors(Card* card, int uncorrected, int counter, Count* errors) {
  *errors = uncorrected ? has(card, "ecc") : 3;
  return counter <= 1 ? ok : bad_argument;
}

int nvmlDeviceGetRemappedRows(Card* card, unsigned* corrected, unsigned* uncorrected,
                              unsigned* pending, unsigned* failed) {
  *failed = has(card, "rows");
  *corrected = 3;
  *uncorrected = *pending = 0;
  return ok;
}

int nvmlDeviceGetMigMode(Card* card, unsigned* current, unsigned* pending) {
  *current = *pending = has(card, "mig");
  return ok;
}

int nvmlDeviceGetComputeRunningProcesses_v3(Card* card, unsigned* room, Process* processes) {
  const unsigned given = *room;
  *room = card->pid != 0;
  if (given < *room) return too_small;
  if (card->pid != 0) *processes = (Process){.pid = card->pid, .memory = card->used * mib};
  return ok;
}

#endif
