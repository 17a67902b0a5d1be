"""A machine that lacks what vLLM needs. The faults are injected, as no test has a GPU."""

import ctypes
import shutil
import subprocess

import pytest

from dubjudge.core.errors import ModelError
from dubjudge.models import gpu
from dubjudge.models.gpu import Driver, Gpu
from dubjudge.models.omni import machine
from dubjudge.models.omni.engine import DEFAULT_MODEL

H100, T4 = Gpu("H100", (9, 0), 79.0), Gpu("T4", (7, 5), 14.6)
# With the signatures of cuda.h.
OLD_DRIVER = """
int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int *version) { *version = 12040; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char *name, int length, int device) { *name = 'T'; name[1] = '4'; return 0; }
int cuDeviceTotalMem_v2(unsigned long *bytes, int device) { *bytes = 15UL << 30; return 0; }
int cuDeviceGetAttribute(int *value, int which, int d) { *value = which == 75 ? 7 : 5; return 0; }
"""
needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")


@pytest.fixture
def lacks(monkeypatch):
    """What is said of a machine with this driver."""
    monkeypatch.setattr(machine, "_torch_build", lambda: {"cuda": "13.0"})
    monkeypatch.setattr(machine, "_why_it_cannot_build", lambda *_: None)
    monkeypatch.delenv("VLLM_ENABLE_CUDA_COMPATIBILITY", raising=False)

    def check(driver, *flags, model="model"):
        monkeypatch.setattr(machine, "find_driver", lambda: driver)
        try:
            machine.check_machine(model, flags)
        except ModelError as error:
            return str(error)
        return ""

    return check


@needs_gcc
def test_the_driver_is_read_through_its_c_interface(tmp_path, monkeypatch):
    command = ["gcc", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "driver.so"]
    subprocess.run(command, input=OLD_DRIVER, text=True, check=True)
    library = ctypes.CDLL(tmp_path / "driver.so")
    monkeypatch.setattr(ctypes, "CDLL", lambda _: library)
    assert gpu.find_driver() == Driver((12, 4), (Gpu("T4", (7, 5), 15.0),))


@pytest.mark.parametrize(
    ("driver", "cause"),
    [
        (None, "no NVIDIA driver"),
        (Driver((13, 0), ()), "CUDA_VISIBLE_DEVICES"),
        (Driver((13, 0), (), 803), "CUDA error 803"),
        (Driver((12, 8), (H100,)), "update the driver to 580 or later"),
        (Driver((13, 0), (Gpu("V100", (7, 0), 32.0),)), "7.0, and vLLM needs 7.5"),
    ],
)
def test_a_driver_or_a_card_that_will_not_do_is_named(lacks, driver, cause):
    assert cause in lacks(driver)
    assert "driver" not in lacks(Driver((13, 1), (H100,)))


def test_flags_that_answer_a_lack_are_respected(lacks, monkeypatch):
    driver = Driver((13, 0), (T4, T4))
    said = lacks(driver, model=DEFAULT_MODEL)
    assert "--dtype float16" in said and "has 15 GiB, and the 7B model needs 19" in said
    assert "T4" not in lacks(driver, "--dtype=half", "-tp", "2", model=DEFAULT_MODEL)
    monkeypatch.setenv("VLLM_ENABLE_CUDA_COMPATIBILITY", "1")
    assert "driver" not in lacks(Driver((12, 2), (H100,)))


def test_every_lack_is_named_at_once(lacks, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setattr("sysconfig.get_paths", lambda _: {"include": tmp_path})
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", tmp_path / "hub")
    monkeypatch.setattr(machine, "WEIGHTS_GIB", 1e9)
    said = lacks(None, model=DEFAULT_MODEL)
    assert all(each in said for each in ("driver", "C compiler", "-dev", "HF_HOME"))
    assert "\n" not in said


@needs_gcc
def test_the_compiler_is_tried(tmp_path):
    (tmp_path / "Python.h").write_text("")
    assert machine._why_it_cannot_build("gcc", tmp_path) is None
    assert "No such file" in machine._why_it_cannot_build(str(tmp_path / "cc"), tmp_path)
    (tmp_path / "Python.h").write_text("#include <absent_libc.h>\n")
    assert "absent_libc.h" in machine._why_it_cannot_build("gcc", tmp_path)


def test_a_b200_with_no_toolkit_avoids_flashinfer(lacks, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    for card, avoids in ((Gpu("B200", (10, 0), 178.0), True), (H100, False)):
        lacks(Driver((13, 0), (card,)))
        assert machine.needs_flash_attention() == avoids
