cmake_minimum_required(VERSION 3.20)

option(TMBPY_WERROR "Treat compiler warnings as errors" OFF)
set(TMBPY_ZIG_TARGET "" CACHE STRING "Build with ziglang, as wheels are: host, or a target such as macos-aarch64")
set(TMBPY_TARGET_PYTHON "" CACHE PATH "The prefix of the target's Python, if that is not this machine's")
if(TMBPY_ZIG_TARGET)
  include(cmake/zig.cmake)
endif()
project(tmbpy LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
add_compile_options(-Wall -Wextra -ffp-contract=off $<$<BOOL:${TMBPY_WERROR}>:-Werror>)

if(TMBPY_ZIG_TARGET)
  add_compile_options(-fPIC)
else()
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  find_package(Threads REQUIRED)
endif()

# CppAD and Eigen come as Python distributions that hold headers.
function(find_headers variable distribution folder)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
      "from importlib.metadata import distribution as d; print(d('${distribution}').locate_file('cmeel.prefix/${folder}'), end='')"
    OUTPUT_VARIABLE path RESULT_VARIABLE status)
  if(status)
    message(FATAL_ERROR "The Python distribution ${distribution} is needed to build tmbpy")
  endif()
  set(${variable} "${path}" PARENT_SCOPE)
endfunction()
if(CMAKE_HOST_WIN32)  # CppAD has no wheel there, and its headers are the same everywhere
  execute_process(COMMAND "${Python_EXECUTABLE}" -m pip install --quiet --no-deps --target "${CMAKE_BINARY_DIR}/cppad"
    --only-binary :all: --platform manylinux_2_28_x86_64 cmeel-cppad==20250000.2 COMMAND_ERROR_IS_FATAL ANY)
  set(CPPAD_HEADERS "${CMAKE_BINARY_DIR}/cppad/cmeel.prefix/include")
else()
  find_headers(CPPAD_HEADERS cmeel-cppad include)
endif()
find_headers(EIGEN_HEADERS cmeel-eigen include/eigen3)

file(GLOB_RECURSE binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
file(GLOB_RECURSE lane_sources CONFIGURE_DEPENDS cpp/numeric/lanes/*.cpp)
file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS cpp/*.cpp)
list(REMOVE_ITEM runtime_sources ${binding_sources} ${lane_sources})

# The runtime holds the only copy of CppAD's state. The extension and every compiled model call into it.
if(TMBPY_ZIG_TARGET)
  add_library(tmbpy OBJECT ${runtime_sources})
  add_library(bindings OBJECT ${binding_sources})
  set(extension bindings)
else()
  add_library(tmbpy SHARED ${runtime_sources})
  target_link_libraries(tmbpy PRIVATE Threads::Threads ${CMAKE_DL_LIBS} $<$<PLATFORM_ID:Linux>:rt>)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  set_target_properties(_core PROPERTIES INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>")
  install(TARGETS tmbpy _core LIBRARY DESTINATION tmbpy)
  set(extension _core)
endif()
set(runtime_parts tmbpy)
target_include_directories(tmbpy PUBLIC cpp cpp/include)
target_include_directories(tmbpy SYSTEM PRIVATE "${CPPAD_HEADERS}" "${EIGEN_HEADERS}")
target_compile_definitions(tmbpy PRIVATE EIGEN_MPL2_ONLY)
set(common_headers algorithm array atomic cmath cstring functional map memory mutex numeric optional string
  unordered_map variant vector)
list(TRANSFORM common_headers REPLACE "(.+)" "<\\1>")
target_precompile_headers(tmbpy PRIVATE ${common_headers})  # a quarter of the time to build

# Loops over long arrays gain from SIMD instructions, which g++ uses only if asked.
file(GLOB_RECURSE loop_sources CONFIGURE_DEPENDS cpp/execute/terms/*.cpp cpp/execute/general/*.cpp cpp/integrate/*.cpp cpp/numeric/sparse/*.cpp)
set_source_files_properties(${loop_sources} PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=cheap>)

# cpp/numeric/lanes is built once for each instruction set; the runtime picks one when it loads.
function(add_lanes name sources)
  add_library(lanes_${name} OBJECT ${sources})
  target_include_directories(lanes_${name} PRIVATE cpp cpp/include)
  target_compile_definitions(lanes_${name} PRIVATE TMBPY_LANES=${name})
  target_compile_options(lanes_${name} PRIVATE -fno-math-errno ${ARGN})
  set_target_properties(lanes_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_sources(tmbpy PRIVATE $<TARGET_OBJECTS:lanes_${name}>)
  set(runtime_parts ${runtime_parts} lanes_${name} PARENT_SCOPE)
endfunction()
add_lanes(baseline "${lane_sources}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  add_lanes(avx2 "${lane_sources}" -mavx2 -mfma)
  list(FILTER lane_sources EXCLUDE REGEX "/(sweeps|inversion)[.]cpp$")
  add_lanes(avx512 "${lane_sources}" -mavx512f -mavx512dq -mfma)
  target_compile_definitions(tmbpy PRIVATE TMBPY_HAS_AVX)
endif()

target_link_libraries(${extension} PRIVATE tmbpy)
# As one file, the bindings instantiate pybind11's templates once.
set_target_properties(${extension} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(${extension} PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_definitions(${extension} PRIVATE TMBPY_ZIG_TARGET="${TMBPY_ZIG_TARGET}"
  TMBPY_BUILT_BY="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")

if(TMBPY_ZIG_TARGET)
  include(cmake/link_by_zig.cmake)
endif()
install(DIRECTORY cpp/include templates DESTINATION tmbpy)
