"""Which device and precision to use, and how much memory there is."""

from contextlib import suppress
from pathlib import Path

import psutil
import torch

from abscon.errors import AbsconError


def choose_device(wanted: str) -> torch.device:
    if wanted == "auto":
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.zeros(1, device=wanted).device
    except (RuntimeError, AssertionError) as error:
        raise AbsconError(f"There is no device {wanted!r} here; try cpu, cuda or mps.") from error


def choose_precision(wanted: str | None, device: torch.device) -> str:
    """Never fp16, in which Phi's attention overflows."""
    if wanted == "int8" and not (device.type == "cpu" and cpu_has("avx2")):
        raise AbsconError("int8 runs only on x86 CPUs; drop --precision, or pass --device cpu.")
    if wanted in (None, "auto"):
        return "bf16" if has_fast_bf16(device) else "fp32"
    return str(wanted)


def activation_dtype(precision: str, device: torch.device) -> torch.dtype:
    half = precision == "bf16" or (precision == "int8" and has_fast_bf16(device))
    return torch.bfloat16 if half else torch.float32


def has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    if device.type == "mps":
        return bool(torch.backends.mps.is_macos_or_newer(14, 0))
    return cpu_has("avx512_bf16")


def cpu_has(feature: str) -> bool:
    return bool(torch.cpu.get_capabilities().get(feature))


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + unused
    if device.type == "mps":  # what macOS calls available leaves out all that it could compress
        return int(torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory())
    return min(int(psutil.virtual_memory().available), *_room_in_cgroups())


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has an exception of its own for this."""
    signs = ("out of memory", "can't allocate memory", "could not create a primitive")
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)


def _room_in_cgroups() -> list[int]:
    """Containers and Slurm jobs may use less than the machine has."""
    rooms = [2**62]
    with suppress(OSError):
        own = Path(Path("/proc/self/cgroup").read_text().rpartition("::/")[2].strip())
        for group in (own, *own.parents):
            folder = "/sys/fs/cgroup" / group
            with suppress(OSError, ValueError):
                held = int((folder / "memory.stat").read_text().split()[1])  # "anon"
                rooms.append(int((folder / "memory.max").read_text()) - held)
    return rooms


def return_memory() -> None:
    """Give back what torch keeps for reuse."""
    if torch.accelerator.is_available():
        torch.accelerator.empty_cache()
