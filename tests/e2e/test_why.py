"""`why` recognises the usual causes in a job's log, quotes the line, and says what to try."""

import pytest

from smi_tools import declare

CUDA_OOM = (
    "torch.cuda.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB (GPU 0; 15.78 GiB "
    "total capacity; 14.21 GiB already allocated)"
)
WATCHDOG = (
    "[rank1]:[E ProcessGroupNCCL.cpp:563] [Rank 1] Watchdog caught collective operation timeout: "
    "WorkNCCL(SeqNum=7, OpType=ALLREDUCE, Timeout(ms)=600000) ran for 600052 milliseconds"
)
NO_MODULE = "ModuleNotFoundError: No module named 'timm'"
LAUNCHER = """\
Traceback (most recent call last):
  File "/usr/bin/torchrun", line 8, in <module>
    raise ChildFailedError(
torch.distributed.elastic.multiprocessing.errors.ChildFailedError:
============================================================
train.py FAILED
Root Cause (first observed failure):
  exitcode  : 1 (pid: 4242)
============================================================"""
CAUSES = {
    ("device_out_of_memory", "smaller batch"): [
        CUDA_OOM,
        "RuntimeError: NPU out of memory. Tried to allocate 1.00 GiB (NPU 0; 32.00 GiB total)",
        "torch.OutOfMemoryError: HIP out of memory. Tried to allocate 20.00 MiB",
        "ResourceExhaustedError: OOM when allocating tensor with shape[64,512,56,56]",
        "Out of memory error on GPU 0. Cannot allocate 1.2GB memory on GPU 0",
    ],
    ("out_of_memory", "smaller batch"): [
        "RuntimeError: DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes",
        "MemoryError",
    ],
    ("shm_full", "--shm"): [
        "ERROR: Unexpected bus error encountered in worker. This might be caused by insufficient "
        "shared memory (shm).",
        "RuntimeError: unable to write to file </torch_18_139>: No space left on device (28)",
    ],
    ("disk_full", "sortie server gc"): [
        "OSError: [Errno 28] No space left on device",
        "OSError: [Errno 122] Disk quota exceeded: 'model.pt'",
    ],
    ("driver_mismatch", "restart"): ["Failed to initialize NVML: Driver/library version mismatch"],
    ("driver_mismatch", "update the driver"): [
        "CUDA error: CUDA driver version is insufficient for CUDA runtime version",
        "RuntimeError: The NVIDIA driver on your system is too old (found version 10020).",
    ],
    ("driver_mismatch", "compute capability"): [
        "RuntimeError: CUDA error: no kernel image is available for execution on the device"
    ],
    ("no_device", "--gpus 1"): ["RuntimeError: No CUDA GPUs are available"],
    ("nccl_timeout", "NCCL_DEBUG"): [WATCHDOG],
    ("missing_library", "LD_LIBRARY_PATH"): [
        "ImportError: libGL.so.1: cannot open shared object file: No such file or directory"
    ],
}


def fail_with(sortie, log, *flags, status=1):
    """Returns what `why` says of a job that prints the log."""
    sortie.write("log", f"epoch 1\n{log}\n")
    job = sortie.submit(*flags, "-c", f"cat log >&2; exit {status}")
    sortie.finish(job)
    return sortie.json("why", job)["reason"]


@pytest.mark.parametrize(
    ("code", "advice", "line"),
    [
        pytest.param(code, advice, line, id=f"{code}-{line[:30]}")
        for (code, advice), lines in CAUSES.items()
        for line in lines
    ],
)
def test_a_cause_is_named_with_its_line_and_a_remedy(sortie, code, advice, line):
    reason = fail_with(sortie, line)

    assert reason["code"] == code
    assert line[:50] in reason["message"]
    assert advice in reason["hint"]


def test_run_and_why_both_print_the_cause_and_the_hint(sortie):
    sortie.write("log", CUDA_OOM)

    for said in sortie("run", "-c", "cat log; exit 1", status=1).err, sortie("why", 1).out:
        assert "a device ran out of memory" in said
        assert "Tried to allocate 2.00 GiB" in said
        assert "hint: use a smaller batch" in said


@pytest.mark.parametrize(
    ("line", "code"),
    [(CUDA_OOM, "device_out_of_memory"), (NO_MODULE, "missing_module"), (WATCHDOG, "nccl_timeout")],
    ids=["memory", "module", "watchdog"],
)
def test_a_cause_is_found_above_a_launchers_summary(sortie, line, code):
    assert fail_with(sortie, f"{line}\n{LAUNCHER}")["code"] == code


def test_the_rank_that_died_first_is_the_cause_and_not_those_that_waited_for_it(sortie):
    assert fail_with(sortie, f"{CUDA_OOM}\n{WATCHDOG}")["code"] == "device_out_of_memory"


@pytest.mark.parametrize(
    "harmless",
    [
        "failed call to cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected",
        "ProcessGroupNCCL initialization options: NCCL_ASYNC_ERROR_HANDLING: 1, TIMEOUT(ms): 1800",
        "WARNING: CUDA out of memory, trying half the batch",
        "UserWarning: Failed to load image extension: libjpeg.so.9: cannot open shared object file",
    ],
    ids=lambda line: line[:20],
)
def test_a_harmless_line_is_not_taken_for_the_cause(sortie, harmless):
    reason = fail_with(sortie, f"{harmless}\nepoch 2\nKeyError: 'label'")

    assert reason["code"] == "exit_code"
    assert "KeyError" in reason["message"]


def test_a_job_that_succeeds_has_no_cause_whatever_it_printed(sortie):
    assert "memory" not in fail_with(sortie, CUDA_OOM, status=0)["message"]


def test_a_quoted_line_is_short_and_cannot_steer_the_terminal(sortie):
    fail_with(sortie, f"10%\r20%\r\x1b[31m{CUDA_OOM}{'.' * 9000}")

    said = sortie("why", 1).out

    assert "CUDA out of memory" in said
    assert not {"\x1b", "\r"} & set(said)
    assert len(said) < 1000


def test_the_advice_knows_what_the_job_asked_for(sortie):
    declare(sortie, {"vendor": "nvidia", "model": "T4"})

    assert "whole device" in fail_with(sortie, CUDA_OOM, "--gpus=0.5")["hint"]
    assert (
        "it has 1 device" in fail_with(sortie, "error: invalid device ordinal", "--gpus=1")["hint"]
    )


@pytest.mark.parametrize(
    ("module", "package"), [("no_such.part", "no_such"), ("sklearn", "scikit-learn")]
)
def test_a_missing_module_is_named_with_its_package(sortie, module, package):
    sortie("run", "--", "python3", "-S", "-c", f"import {module}", status=1)

    reason = sortie.json("why", 1)["reason"]

    assert reason["code"] == "missing_module"
    assert "No module named" in reason["message"]
    assert f"pip install {package}'" in reason["hint"]


@pytest.mark.parametrize(
    "command",
    [["python3", "-c", "open('data/a.csv')"], ["python3", "data/a.csv"], ["cat", "data/a.csv"]],
    ids=["opened", "script", "argument"],
)
def test_a_missing_file_is_named(sortie, command):
    sortie("run", "--", *command, status=None)

    reason = sortie.json("why", 1)["reason"]

    assert reason["code"] == "missing_file"
    assert "data/a.csv" in reason["message"]
    assert "--mount" in reason["hint"]
