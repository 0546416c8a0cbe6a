import pytest

from kernels.drivers import Driver, find_drivers
from tests.support.records import facts

POCL = "Portable Computing Language"


@pytest.mark.parametrize(
    ("platform", "kind", "names", "model"),
    [
        (POCL, "cpu", ["pthread-znver3-AMD EPYC 7B13", "cpu-haswell-AMD EPYC 7B13"], "pocl-amd-epyc-7b13"),
        (POCL, "cpu", ["cpu-skylake-avx512-Intel(R) Xeon(R) Processor"], "pocl-intel-xeon-processor"),
        (
            "rusticl",
            "cpu",
            ["llvmpipe (LLVM 15.0.6, 256 bits)", "llvmpipe (LLVM 17.0.1)"],
            "rusticl-llvmpipe",
        ),
        ("NVIDIA CUDA", "gpu", ["NVIDIA H100 80GB HBM3"], "nvidia-h100-80gb-hbm3"),
        ("Intel(R) OpenCL", "cpu", ["AMD EPYC 7B13"], "intel-amd-epyc-7b13"),
    ],
)
def test_a_model_outlives_driver_upgrades(platform, kind, names, model):
    assert {facts(name, kind, platform, driver=str(i)).model for i, name in enumerate(names)} == {model}


def test_a_driver_that_is_registered_twice_is_found_once(tmp_path, monkeypatch):
    (tmp_path / "lib.so").touch()
    (tmp_path / "link.so").symlink_to("lib.so")
    (tmp_path / "a.icd").write_text(f"{tmp_path}/lib.so\n")
    (tmp_path / "b.icd").write_text(f"{tmp_path}/link.so\r\n")
    (tmp_path / "empty.icd").touch()
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    assert [driver.library for driver in find_drivers()] == [f"{tmp_path}/lib.so"]


def test_a_drivers_own_folder_registers_it_alone(tmp_path, monkeypatch):
    """Khronos's loader takes only a folder in this variable."""
    folders = [Driver(library, "").vendors_folder(tmp_path) for library in ("/a/lib.so", "libother.so.1")]
    monkeypatch.setenv("OCL_ICD_VENDORS", str(folders[0]))
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    assert [driver.library for driver in find_drivers()] == ["/a/lib.so"]
    assert [file.name for file in folders[1].iterdir()] == ["driver.icd"]


def test_drivers_without_a_usable_icd_file_are_found(tmp_path, monkeypatch):
    vendors = tmp_path / "etc/OpenCL/vendors"
    vendors.mkdir(parents=True)
    (vendors / "intel.icd").write_text("/opt/anaconda1anaconda2anaconda3/lib/libintelocl.so")
    (tmp_path / "lib").mkdir()
    for name in ("libintelocl.so", "libnvidia-opencl.so.1"):
        (tmp_path / "lib" / name).touch()
    monkeypatch.delenv("OCL_ICD_VENDORS", raising=False)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "lib"))
    libraries = {driver.library for driver in find_drivers([tmp_path])}
    assert {str(tmp_path / "lib/libintelocl.so"), "libnvidia-opencl.so.1"} <= libraries
