"""What each vendor's tool prints about its cards, in the layout that the vendor documents."""

import json


def smi_xml(root, driver, cards):
    versions = f"<driver_version>{driver.version}</driver_version>"
    versions += f"<cuda_version>{driver.cuda}</cuda_version>"
    head = f'<?xml version="1.0" ?>\n<!DOCTYPE {root} SYSTEM "device.dtd">\n'
    return f"{head}<{root}>{versions}{''.join(cards)}\n</{root}>\n"


def card_xml(card, memory_tag, own):
    process = f"<process_info><pid>{card.pid}</pid><type>{card.process_type}</type></process_info>"
    return f"""
        <gpu id="00000000:{card.bus:02X}:00.0">
            <product_name>{card.model}</product_name>
            <uuid>{card.uuid}</uuid>
            <minor_number>{card.minor}</minor_number>
            <pci><pci_bus_id>00000000:{card.bus:02X}:00.0</pci_bus_id></pci>
            <{memory_tag}>
                <total>{card.memory} MiB</total><used>{card.used} MiB</used>
            </{memory_tag}>
            <utilization>
                <gpu_util>{card.utilization} %</gpu_util><memory_util>1 %</memory_util>
            </utilization>
            <temperature><gpu_temp>{card.temperature} C</gpu_temp></temperature>
            {own}
            <processes>{process if card.pid else ""}</processes>
        </gpu>"""


def nvidia_smi(driver):
    def own(card):
        return f"""
            <product_brand>{card.brand}</product_brand>
            <mig_mode><current_mig>{"Enabled" if card.fault == "mig" else "N/A"}</current_mig>
            </mig_mode>
            <bar1_memory_usage><total>256 MiB</total><used>2 MiB</used></bar1_memory_usage>
            <ecc_errors>
                <volatile>
                    <dram_correctable>3</dram_correctable>
                    <dram_uncorrectable>{int(card.fault == "ecc")}</dram_uncorrectable>
                </volatile>
                <aggregate><dram_uncorrectable>5</dram_uncorrectable></aggregate>
            </ecc_errors>
            <remapped_rows>
                <remapped_row_failure>{"Yes" if card.fault == "rows" else "No"}
                </remapped_row_failure>
            </remapped_rows>
            <gpu_power_readings><power_draw>{card.power:.2f} W</power_draw></gpu_power_readings>"""

    cards = [card_xml(card, "fb_memory_usage", own(card)) for card in driver.cards]
    return smi_xml("nvidia_smi_log", driver, cards)


def nvidia_table(driver):
    """For --query-gpu, which knows compute_cap from driver 510 on."""
    names = "index, uuid, utilization.gpu [%], memory.used [MiB], temperature.gpu, power.draw [W]"
    rows = [(names, "compute_cap")]
    for index, card in enumerate(driver.cards):
        use = f"{card.utilization} %, {card.used} MiB, {card.temperature}, {card.power:.2f} W"
        rows.append((f"{index}, {card.uuid}, {use}", card.capability))
    recent = int(driver.version.split(".")[0]) >= 510
    return "".join(", ".join(row if recent else row[:1]) + "\n" for row in rows)


def ixsmi(driver):
    def own(card):
        return f"""
            <ecc_errors>
                <single_bit>3</single_bit><double_bit>{int(card.fault == "ecc")}</double_bit>
            </ecc_errors>
            <power_readings><gpu_power_draw>{card.power} W</gpu_power_draw></power_readings>"""

    cards = [card_xml(card, "memory_usage", own(card)) for card in driver.cards]
    return smi_xml("ixsmi_log", driver, cards)


def efsmi(driver):
    text = "---------- Enflame System Management Interface ----------\n"
    for index, card in enumerate(driver.cards):
        sections = {
            "Driver Info": {"Ver": driver.version},
            "Device Info": {
                "Dev Name": card.model,
                "Dev UUID": card.uuid,
                "Health": not card.fault,
            },
            "PCIe Info": {"Domain": "0000", "Bus": f"{card.bus:02x}", "Dev": "00", "Func": 0},
            "BAR1 Mem Info": {"Total Size": "16 MiB"},
            "Device Mem Info": {
                "Total Size": f"{card.memory} MiB",
                "Used Size": f"{card.used} MiB",
            },
            "Power Info": {"Power Capa": "300 W", "Cur Power": f"{card.power} W"},
            "Temperature Info": {"GCU Temp": f"{card.temperature} ℃", "Memory Temp": "N/A"},
            "Device Usage Info": {"GCU Usage": f"{card.utilization:.1f} %"},
        }
        text += f"\nDEV ID {index}\n"
        for title, facts in sections.items():
            text += f"    {title}\n" + "".join(f"        {k:24}: {v}\n" for k, v in facts.items())
    return text


def npu_smi(driver):
    rule = "+" + "=" * 90 + "+"
    lines = [
        rule,
        f"| npu-smi {driver.version}        Version: {driver.version} |",
        "| NPU  Name | Health | Power(W)  Temp(C)  Hugepages-Usage(page) |",
        "| Chip      | Bus-Id | AICore(%)  Memory-Usage(MB)  HBM-Usage(MB) |",
    ]
    for card in driver.cards:
        health = "Alarm" if card.fault else "OK"
        memory = f"0    / 0      {card.used:<5}/ {card.memory}"
        lines += [
            rule,
            f"| {card.minor}  {card.model} | {health} | {card.power}  {card.temperature}  0 / 0 |",
            f"| 0  | 0000:{card.bus:02X}:00.0 | {card.utilization}  {memory} |",
        ]
    lines += [rule, "| NPU  Chip | Process id | Process name | Process memory(MB) |", rule]
    for card in driver.cards:
        idle = f"| No running processes found in NPU {card.minor} |"
        lines += [f"| {card.minor}  0 | {card.pid} | python | 100 |" if card.pid else idle, rule]
    return "\n".join(lines) + "\n"


def rocm_smi(driver):
    def described(card):
        memory = {
            "VRAM Total Memory (B)": "N/A" if card.fault else str(card.memory << 20),
            "VRAM Total Used Memory (B)": "N/A" if card.fault else str(card.used << 20),
        }
        return memory | {
            "Card Series": card.model,
            "Unique ID": card.uuid,
            "PCI Bus": f"0000:{card.bus:02X}:00.0",
            "Temperature (Sensor edge) (C)": f"{card.temperature:.1f}",
            "Temperature (Sensor memory) (C)": "99.0",
            "Average Graphics Package Power (W)": f"{card.power:.1f}",
            "GPU use (%)": str(card.utilization),
        }

    cards = {f"card{index}": described(card) for index, card in enumerate(driver.cards)}
    return json.dumps(cards | {"system": {"Driver version": driver.version}})


def cnmon(driver):
    def described(index, card):
        return {
            "CardNum": index,
            "ProductName": card.model,
            "UUID": card.uuid,
            "Driver": driver.version,
            "PCI": {"DomainID": "0000", "Bus": f"{card.bus:02x}", "Device": "00", "Function": "0"},
            "PhysicalMemUsage": {"Total": card.memory, "Used": card.used},
            "Utilization": {"MLUAverage": card.utilization},
            "Temperature": {"Board": 99, "Chip": card.temperature},
            "Power": {"Usage": card.power},
            "HealthState": {"Device": "Failed" if card.fault else "Good"},
        }

    return json.dumps({"CnmonInfo": [described(*each) for each in enumerate(driver.cards)]})
