# The portable build: zig's clang compiles for TMBPY_ZIG_TARGET, and the runtime holds its own libc++.
# It is included before project(). src/tmbpy/compiler/cache/zig.py has the commands, which models share.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
set(script "${CMAKE_CURRENT_LIST_DIR}/../src/tmbpy/compiler/cache/zig.py")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${script}")
execute_process(COMMAND "${Python_EXECUTABLE}" -P "${script}" ${TMBPY_ZIG_TARGET} OUTPUT_VARIABLE answer
  COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "([^\n]+)\n([^\n]+)\n([^\n]+)\n([^\n]+)" answer "${answer}")
set(TMBPY_ZIG_TARGET ${CMAKE_MATCH_1})
set(zig "${CMAKE_MATCH_2}")
set(zig_link ${CMAKE_MATCH_4})
list(JOIN CMAKE_MATCH_3 "\" \"" flags)
cmake_path(REPLACE_FILENAME zig lib OUTPUT_VARIABLE zig_lib)

# CMake only compiles, so it need know nothing of the platform.
set(CMAKE_SYSTEM_NAME Generic)
string(REGEX REPLACE ".*-" "" CMAKE_SYSTEM_PROCESSOR ${TMBPY_ZIG_TARGET})
set(CMAKE_CXX_COMPILER "${zig}" clang)
set(CMAKE_CXX_FLAGS "\"${flags}\"")
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_CXX_COMPILER_WORKS ON)
set(CMAKE_CXX_ABI_COMPILED ON)
