#!/usr/bin/env bash
# The slow checks behind `make check-NAME`, for Debian on x86-64 with micromamba. What they build stays in $WORK.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD work=${WORK:-$PWD/build/checks} tools=$PWD/build/wheel-tools
mkdir -p "$work"
export OPENBLAS_NUM_THREADS=1

require() { dpkg -s "$@" >/dev/null 2>&1 || { apt-get update -qq && apt-get install -y -qq --no-install-recommends "$@"; }; }

# conda NAME PLATFORM PACKAGES...
conda() { [ -d "$work/$1" ] || micromamba create -q -y -p "$work/$1" --platform "$2" -c conda-forge "${@:3}"; }

requirements() {
  "$PYTHON" -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')"
}

# cross TARGET PYTHON_PREFIX OPTIMISATION SITE_PACKAGES
cross() {
  local build=$work/build-$1
  export PYTHONPATH=$tools PATH=$tools/bin:$PATH
  cmake -S . -B "$build" -G Ninja -DCMAKE_BUILD_TYPE=Check -DCMAKE_CXX_FLAGS_CHECK="$3 -DNDEBUG" \
    -DTMBPY_ZIG_TARGET="$1" -DTMBPY_TARGET_PYTHON="$2" -DPython_EXECUTABLE="$PYTHON"
  cmake --build "$build"
  mkdir -p "$4" && cp -r src/tmbpy "$4" && cmake --install "$build" --prefix "$4" >/dev/null
  unset PYTHONPATH
}

# foreign_packages PLATFORM SITE_PACKAGES
foreign_packages() {
  [ -d "$2/matplotlib" ] || "$PYTHON" -m pip install --quiet --no-compile --target "$2" --only-binary :all: --platform "$1" \
    --python-version 3.12 --requirement <(requirements) pytest mpmath psutil colorama tzdata matplotlib
}

check_wheel() {
  local env=$work/new
  rm -rf "$env"
  conda new linux-64 python="$("$PYTHON" -c "import sys; print('%d.%d' % sys.version_info[:2])")" pip libstdcxx
  conda glibc linux-64 sysroot_linux-64=2.28
  require bubblewrap
  time PATH=$env/bin "$env/bin/python" -m pip install --quiet "$(wheel_for "$env/bin/python")[compiler]"
  env -i PATH="$env/bin" HOME="$work" tmbpy info
  env -i PATH="$env/bin" python .ci/first_fits.py
  echo "In a root that holds only that environment and glibc 2.28's libraries:"
  bwrap --clearenv --ro-bind "$work/glibc/x86_64-conda-linux-gnu/sysroot/lib64" /lib64 --proc /proc --dev /dev \
    --tmpfs /tmp --ro-bind "$root" /project --ro-bind "$env" "$env" "$env/bin/python" /project/.ci/first_fits.py
}

wheel_for() { ls -t "$root"/dist/tmbpy-*-"$("$1" -c "import sys; print('cp%d%d' % sys.version_info[:2])")"-*.whl | head -1; }

# test_wheel PYTHON PIP_OPTIONS...
test_wheel() {
  "$1" -m pip install --quiet --force-reinstall --no-deps "$(wheel_for "$1")" # its version is that of the last
  "$1" -m pip install --quiet "${@:2}" "$(wheel_for "$1")[compiler,test]"
  env -u CXX "$1" -m pytest ${TESTS:---numprocesses auto} # the tests' own C++ needs the wheel's compiler
}

check_versions() {
  for version in ${VERSIONS:-3.11 3.12 3.13 3.14}; do
    conda "python-$version" linux-64 python="$version" pip
    local env=$work/venv-$version
    make wheel PYTHON="$work/python-$version/bin/python" VENV="$env"
    test_wheel "$env/bin/python"
  done
}

# Each dependency at the very version that pyproject.toml names.
check_oldest() {
  "$PYTHON" -m venv "$work/oldest"
  "$PYTHON" -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']
extras = [project['optional-dependencies'][name] for name in ('mcmc', 'plot', 'metis', 'rds', 'port')]
for line in sum(extras, project['dependencies']):
    if '>=' in line: print(line.replace('>=', '=='))" >"$work/oldest.txt"
  test_wheel "$work/oldest/bin/python" --constraint "$work/oldest.txt"
}

# A Python model must work with each. A template must work, survive its mistakes, or be refused with the remedy.
check_compilers() {
  require g++-11 g++-12 clang libc++-dev libc++abi-dev
  local compilers=(g++-11 g++-12 clang++ "clang++ -stdlib=libc++" "g++ -D_GLIBCXX_USE_CXX11_ABI=0")
  for version in 13 14 15; do
    conda "g++-$version" linux-64 gxx_linux-64="$version"
    compilers+=("$work/g++-$version/bin/x86_64-conda-linux-gnu-g++")
  done
  for compiler in "${compilers[@]}"; do
    echo "== $compiler"
    CXX=$compiler "$PYTHON" .ci/try_compiler.py
  done
}

check_interpreter() {
  CXX=none "$PYTHON" -m pytest --numprocesses auto tests/language tests/solvers tests/algebra -k "not template"
}

# zig runs as this machine's own program, and compiles the models for Arm.
check_arm() {
  require qemu-user
  conda arm linux-aarch64 python=3.12 libstdcxx sysroot_linux-aarch64=2.28
  local site=$work/arm/lib/python3.12/site-packages
  foreign_packages manylinux_2_28_aarch64 "$site" || foreign_packages manylinux2014_aarch64 "$site"
  cross linux-aarch64 "$work/arm" -O1 "$site"
  ln -sfn "$(PYTHONPATH=$tools "$PYTHON" -c "import ziglang; print(*ziglang.__path__)")" "$site/ziglang"
  local python=(qemu-aarch64 -cpu neoverse-n1 -L "$work/arm/aarch64-conda-linux-gnu/sysroot" "$work/arm/bin/python")
  "${python[@]}" .ci/first_fits.py
  "${python[@]}" -m pytest ${TESTS:-tests/engine} -k "$ONE_PROCESS"
}

check_macos() {
  conda macos osx-arm64 python=3.12
  cross macos-aarch64 "$work/macos" -O0 "$work/macos/lib/python3.12/site-packages"
}

# zig.exe does not start under Wine, so Python models are interpreted, and there are no templates. Nor does
# polars load there, so the tests that import it, ArviZ or IPython are left out.
check_windows() {
  require wine wine64
  conda windows win-64 python=3.12
  local site=$work/windows/Lib/site-packages
  rm -f "$work/windows/DLLs/_wmi.pyd"
  foreign_packages win_amd64 "$site"
  cross windows-x86_64 "$work/windows" -O0 "$site"
  export WINEPREFIX=$work/wine WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n;mscoree,mshtml="
  [ -d "$WINEPREFIX" ] || WINEDLLOVERRIDES="mscoree,mshtml=" winecfg -v win10
  python() { wine "$work/windows/python.exe" "$@" 2>&1 </dev/null | cat; } # it cannot write to a file
  python .ci/first_fits.py glmm python
  python -m pytest ${TESTS:-tests/language tests/regression} -k "not template" \
    --ignore={tests/language/test_{pandas,sources},tests/regression/test_{data,posterior}}.py
}

ONE_PROCESS="not (test_process or another_process or portable)"
"check_$1"
