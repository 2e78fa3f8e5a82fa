"""How the `ziglang` package's clang and linkers build for each platform, with nothing from the system.

Wheels are built this way, and then their users' models. The runtime holds libc++, compiled from zig's
sources, and all else links to that copy. The build runs this file as a script, so it imports none of tmbpy.
"""

import os
import platform
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

#: libc++'s configuration, for which zig has no header. It is the same as zig's own, but exports its names.
LIBCXX = (
    *("ABI_VERSION=1", "ABI_NAMESPACE=__1", "PSTL_BACKEND_SERIAL", "HAS_MUSL_LIBC=0"),
    *(f"HAS_{part}=1" for part in ("THREADS", "MONOTONIC_CLOCK", "TERMINAL", "FILESYSTEM", "RANDOM_DEVICE")),
    *(f"HAS_{part}=1" for part in ("LOCALIZATION", "UNICODE", "WIDE_CHARACTERS")),
    "HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0",
    "HARDENING_MODE_DEFAULT=_LIBCPP_HARDENING_MODE_NONE",
    "ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_ENFORCE",
)
# Each library has its own record of a type such as Interrupted, so `catch` must compare their names. It does
# so by default on Windows and on Apple's Arm.
TYPES_BY_NAME = ("-D_LIBCPP_TYPEINFO_COMPARISON_IMPLEMENTATION=2",)
GLIBC = ("-D__GLIBC_MINOR__=28", *TYPES_BY_NAME)
MINGW = (
    *("-D__MSVCRT_VERSION__=0xE00", "-D_WIN32_WINNT=0x0a00", "-D__CRT__NO_INLINE", "-D_USE_MATH_DEFINES"),
    # The linker exports whatever is not hidden.
    *("-D_LIBCPP_DISABLE_VISIBILITY_ANNOTATIONS", "-D_LIBCXXABI_DISABLE_VISIBILITY_ANNOTATIONS"),
)


@dataclass(frozen=True)
class Target:
    #: As zig and as clang spell it.
    for_zig: str
    for_clang: str
    #: The C library's folders among zig's.
    headers: tuple[str, ...]
    flags: tuple[str, ...] = ()


def _linux(machine: str, family: str) -> Target:
    headers = (f"{family}-linux-gnu", "generic-glibc", f"{family}-linux-any", "any-linux-any")
    return Target(f"{machine}-linux-gnu.2.28", f"{machine}-unknown-linux-gnu", headers, GLIBC)


TARGETS = {
    "linux-x86_64": _linux("x86_64", "x86"),
    "linux-aarch64": _linux("aarch64", "aarch64"),
    "macos-x86_64": Target(
        "x86_64-macos.11.0", "x86_64-apple-macosx11.0", ("any-darwin-any",), TYPES_BY_NAME
    ),
    "macos-aarch64": Target("aarch64-macos.11.0", "arm64-apple-macosx11.0", ("any-darwin-any",)),
    "windows-x86_64": Target("x86_64-windows-gnu", "x86_64-w64-windows-gnu", ("any-windows-any",), MINGW),
}


def host() -> str:
    """This machine, as `TARGETS` would name it."""
    system = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)
    machine = platform.machine().lower()
    return f"{system}-{ {'amd64': 'x86_64', 'arm64': 'aarch64'}.get(machine, machine) }"


def find_zig() -> Path | None:
    spec = find_spec("ziglang")
    if not spec or not spec.origin:
        return None
    return Path(spec.origin).with_name("zig.exe" if os.name == "nt" else "zig")


def compile_flags(zig: Path, target: str, own_headers: bool = True) -> list[str]:
    """What follows `zig clang`. Without `own_headers`, it takes those of the system's compiler."""
    chosen, lib = TARGETS[target], zig.parent / "lib"
    flags = ["--driver-mode=g++", "--no-default-config", f"--target={chosen.for_clang}"]
    if not own_headers:
        return [*flags, "-resource-dir", lib.as_posix()]
    libc = (f"libc/include/{name}" for name in chosen.headers)
    folders = ("libcxx/include", "libcxxabi/include", "include", *libc, "libunwind/include")
    flags += ["-nostdinc", *(f"-isystem{(lib / folder).as_posix()}" for folder in folders)]
    return [*flags, *chosen.flags, *(f"-D_LIBCPP_{setting}" for setting in LIBCXX)]


def link_command(zig: Path, target: str) -> list[str]:
    """For a shared library. On first use, zig builds what it needs of the C library into its own cache."""
    unwinder = ["-lunwind"] if target.startswith("windows") else []
    return [zig.as_posix(), "cc", "-target", TARGETS[target].for_zig, "-shared", "-O2", "-s", *unwinder]


if __name__ == "__main__":
    # For cmake/zig.cmake: four lines, each a CMake list.
    wanted = host() if sys.argv[1] == "host" else sys.argv[1]
    if wanted not in TARGETS:
        sys.exit(f"The target must be one of {', '.join(TARGETS)}, but is {wanted}")
    if not (program := find_zig()):
        sys.exit("This build needs the package ziglang")
    for words in (
        [wanted],
        [program.as_posix()],
        compile_flags(program, wanted),
        link_command(program, wanted),
    ):
        print(";".join(words))
