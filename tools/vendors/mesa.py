"""Mesa's drivers for AMD and Intel, unpacked from Debian's packages, on GPUs that the machine does not have."""

import getpass
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

RELEASE = "trixie"
PACKAGES = ["mesa-vulkan-drivers", "mesa-drm-shim", "libdrm-dev"]


@dataclass(frozen=True)
class Gpu:
    driver: str
    variables: dict[str, str]


GPUS = {
    "rx-6800": Gpu("radeon", {"AMDGPU_GPU_ID": "navi21"}),
    "rx-7900": Gpu("radeon", {"AMDGPU_GPU_ID": "navi31"}),
    "rx-9070": Gpu("radeon", {"AMDGPU_GPU_ID": "gfx1201"}),
    "arc-a770": Gpu("intel", {"HLX_INTEL_PCI_ID": "56a0", "HLX_INTEL_HAS_VRAM": "1"}),
    "arc-b580": Gpu("intel", {"HLX_INTEL_PCI_ID": "e20b", "HLX_INTEL_HAS_VRAM": "1"}),
    "meteor-lake": Gpu("intel", {"HLX_INTEL_PCI_ID": "7d55"}),
}


def debian_mirror() -> str:
    """The one that this machine's apt uses."""
    listing = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"]
    mirrors = subprocess.check_output(listing, text=True).split()
    if not mirrors:
        raise SystemExit("apt knows no Debian mirror; this needs Debian, after `apt-get update`")
    return mirrors[0]


def unpack_packages(destination: Path) -> None:
    """Unpacks the packages and all that they need, which may be newer than the machine's. It installs nothing."""
    with tempfile.TemporaryDirectory(dir=destination.parent) as scratch:
        # apt takes this folder for a machine on which no package is installed.
        machine = Path(scratch)
        for folder in "etc/apt/preferences.d", "var/lib/apt/lists/partial", "var/cache/apt/archives/partial":
            (machine / folder).mkdir(parents=True)
        source = f"deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] {debian_mirror()}"
        (machine / "etc/apt/sources.list").write_text(f"{source} {RELEASE} main\n{source} {RELEASE}-backports main\n")
        (machine / "status").touch()
        apt = ["apt-get", "-qq", f"-oDir={machine}", f"-oDir::State::status={machine}/status"]
        apt.append(f"-oAPT::Sandbox::User={getpass.getuser()}")
        subprocess.run([*apt, "update"], check=True)
        wanted = ["--download-only", "--no-install-recommends", f"-t{RELEASE}-backports", *PACKAGES]
        subprocess.run([*apt, "install", *wanted], check=True)
        for package in machine.glob("var/cache/apt/archives/*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, machine / "unpacked"], check=True)
        (machine / "unpacked").rename(destination)


class Mesa:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.system = folder / "debian"
        self.libraries = self.system / "usr/lib/x86_64-linux-gnu"
        folder.mkdir(parents=True, exist_ok=True)
        if not self.system.exists():
            unpack_packages(self.system)
        self.stand_ins = {"radeon": self.libraries / "libamdgpu_noop_drm_shim.so", "intel": folder / "intel.so"}
        source = Path(__file__).with_name("absent_intel_gpu.c")
        headers = [f"-idirafter{self.system}/usr/include{below}" for below in ("/libdrm", "")]
        subprocess.run(["gcc", "-shared", "-fPIC", *headers, source, "-o", self.stand_ins["intel"]], check=True)

    def run(self, gpu: Gpu, command: list[str]) -> subprocess.CompletedProcess[str]:
        """Runs a program for which that GPU is the only Vulkan device."""
        variables = {name: value for name, value in os.environ.items() if not name.startswith("VK_")}
        variables |= gpu.variables
        variables["VK_DRIVER_FILES"] = f"{self.system}/usr/share/vulkan/icd.d/{gpu.driver}_icd.json"
        variables["VK_LOADER_LAYERS_DISABLE"] = "~all~"
        variables["HLX_CACHE_DIR"] = variables["MESA_SHADER_CACHE_DIR"] = str(self.folder / "cache")
        # The drivers need the C library that came with them.
        loader = [str(self.libraries / "ld-linux-x86-64.so.2"), "--library-path", str(self.libraries)]
        preload = ["--preload", f"{self.stand_ins[gpu.driver]}:{self.libraries}/libdrm.so.2"]
        return subprocess.run([*loader, *preload, *command], env=variables, capture_output=True, text=True)
