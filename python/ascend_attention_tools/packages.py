"""Finds our operator package among those that CANN will load. It reads files, and loads none."""

import os
from pathlib import Path

VENDOR = "ascend_attention"
PATH_VARIABLE = "ASCEND_CUSTOM_OPP_PATH"
API_LIBRARY = "op_api/lib/libcust_opapi.so"
INSTALL = (
    "build it with `./build.sh npu` in a checkout, run the .run installer with --install-path=FOLDER, and before "
    f"Python starts `source FOLDER/vendors/{VENDOR}/bin/set_env.bash`"
)


def active_packages() -> list[Path]:
    """The operator packages in CANN's order: those of ASCEND_CUSTOM_OPP_PATH, then those installed into the toolkit."""
    folders = [Path(entry) for entry in os.environ.get(PATH_VARIABLE, "").split(":") if entry]
    if toolkit := os.environ.get("ASCEND_OPP_PATH"):
        config = Path(toolkit, "vendors", "config.ini")
        for line in config.read_text(errors="replace").splitlines() if os.access(config, os.R_OK) else ():
            if line.startswith("load_priority="):
                folders += [config.parent / name.strip() for name in line.partition("=")[2].split(",")]
    return [folder for folder in folders if os.access(folder / API_LIBRARY, os.R_OK)]


def is_ours(package: Path) -> bool:
    return VENDOR in (package.name, package.resolve().name)


def our_package() -> Path | None:
    return next(filter(is_ours, active_packages()), None)


def offers(package: Path, type_name: str) -> bool:
    return f"aclnn{type_name}GetWorkspaceSize\0".encode() in (package / API_LIBRARY).read_bytes()


def find_package(type_name: str, aclnn_name: str | None = None) -> Path:
    """Our package, if CANN would run its kernel for this operator type. Otherwise the error says what to do."""
    if our_package() is None:
        raise RuntimeError(f"the {VENDOR} operator package is not installed, or not on {PATH_VARIABLE}: {INSTALL}")
    offering = [package for package in active_packages() if offers(package, type_name)]
    ours = next(filter(is_ours, offering), None)
    if ours is None:
        raise RuntimeError(f"the operator package {our_package()} was built without {type_name}: {INSTALL}")
    if aclnn_name is not None and not offers(ours, aclnn_name):
        raise RuntimeError(f"the operator package {ours} is from an older release, without {aclnn_name}: {INSTALL}")
    # CANN picks tiling and kernel by the type's name, whichever library the call came through.
    if ours != offering[0]:
        raise RuntimeError(
            f"{offering[0]} has a {type_name} too, and CANN would run it in place of ours: put {ours} first on "
            f"{PATH_VARIABLE}"
        )
    return ours
