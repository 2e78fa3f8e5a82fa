# Builds libc++ from zig's sources, and links the runtime and the extension.
execute_process(COMMAND "${Python_EXECUTABLE}" -c "import sysconfig as s, sys, pybind11; print(\
s.get_path('include'), s.get_config_var('EXT_SUFFIX'), sys.base_prefix, pybind11.get_include(), sep=';', end='')"
  OUTPUT_VARIABLE answer COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\\" "/" answer "${answer}")
list(POP_FRONT answer python_headers suffix python_prefix pybind11_headers)
if(TMBPY_TARGET_PYTHON)
  set(python_prefix "${TMBPY_TARGET_PYTHON}")
  file(GLOB python_headers "${python_prefix}/include/Python.h" "${python_prefix}/include/python3.*/Python.h")
  cmake_path(GET python_headers PARENT_PATH python_headers)
  set(suffix $<IF:$<STREQUAL:${TMBPY_ZIG_TARGET},windows-x86_64>,.pyd,.so>)
endif()
target_include_directories(bindings SYSTEM PRIVATE "${python_headers}" "${pybind11_headers}")
target_compile_options(bindings PRIVATE "-idirafter${python_headers}/..")  # where Debian has pyconfig.h

# All that C++17 needs, but for regular expressions and the parallel algorithms.
set(libcxx algorithm any bind call_once charconv chrono condition_variable condition_variable_destructor
  error_category exception filesystem/directory_iterator filesystem/filesystem_error filesystem/operations
  filesystem/path fstream functional future hash ios ios.instantiations iostream locale memory mutex
  mutex_destructor new_handler new_helpers optional ostream random random_shuffle ryu/d2fixed ryu/d2s ryu/f2s
  stdexcept string system_error thread typeinfo valarray variant vector verbose_abort)
file(GLOB abi_sources "${zig_lib}/libcxxabi/src/*.cpp")
list(FILTER abi_sources EXCLUDE REGEX "noexception")

if(TMBPY_ZIG_TARGET MATCHES "linux")
  set(runtime_file libtmbpy.so)
  # Versions keep our C++ library apart from any other in the process.
  file(CONFIGURE OUTPUT versions.map CONTENT "TMBPY { global: *; };\n")
  # The unwinder is libgcc_s's, by which glibc ends threads and other compilers' models pass exceptions on. So is
  # the compiler's arithmetic, since zig's would bring its own slower exp, log and memcpy. An empty library stands in.
  set(names Backtrace DeleteException GetCFA GetIP GetLanguageSpecificData GetRegionStart RaiseException Resume
    SetGR SetIP)
  list(TRANSFORM names PREPEND Unwind_)
  list(APPEND names _divdc3 _muldc3 _powidf2 _divti3 _udivti3 _modti3 _umodti3 _addtf3 _subtf3 _multf3 _divtf3 _eqtf2
    _netf2 _getf2 _gttf2 _letf2 _lttf2 _unordtf2 _extenddftf2 _trunctfdf2 _floatsitf _floatditf _floatunditf)
  list(TRANSFORM names REPLACE "(.+)" "void _\\1(void) {}")
  list(JOIN names "\n" definitions)
  file(CONFIGURE OUTPUT unwinder.c CONTENT "${definitions}\n")
  add_custom_command(OUTPUT unwinder.so COMMAND ${zig_link} unwinder.c -Wl,-soname,libgcc_s.so.1 -o unwinder.so
    DEPENDS unwinder.c VERBATIM)
  set(unwinder unwinder.so)
  set(runtime_options -Wl,-soname,${runtime_file} -Wl,--version-script,versions.map -Wl,-Bsymbolic ${unwinder})
  set(extension_options -Wl,-rpath,$ORIGIN ${unwinder})
elseif(TMBPY_ZIG_TARGET MATCHES "macos")
  set(runtime_file libtmbpy.dylib)
  list(FILTER abi_sources EXCLUDE REGEX "thread_atexit")
  set(runtime_options -install_name @rpath/${runtime_file})
  set(extension_options -Wl,-rpath,@loader_path -undefined dynamic_lookup)
else()
  set(runtime_file libtmbpy.dll)
  list(FILTER abi_sources EXCLUDE REGEX "thread_atexit")
  list(APPEND libcxx support/win32/locale_win32 support/win32/support support/win32/thread_win32)
  # The linker exports no weak symbols.
  set_source_files_properties("${zig_lib}/libcxxabi/src/stdlib_new_delete.cpp"
    PROPERTIES COMPILE_DEFINITIONS "weak=used;__weak__=__used__")
  set(import_library libtmbpy.lib)
  set(runtime_options -Wl,--out-implib,${import_library})
  file(GLOB extension_options "${python_prefix}/libs/python3?*.lib")
endif()

list(TRANSFORM libcxx REPLACE "(.+)" "${zig_lib}/libcxx/src/\\1.cpp")
add_library(libcxx OBJECT ${libcxx} ${abi_sources})
set_target_properties(libcxx PROPERTIES CXX_STANDARD 23)
target_include_directories(libcxx PRIVATE "${zig_lib}/libcxx/src" "${zig_lib}/libcxx/libc")
target_compile_definitions(libcxx PRIVATE LIBCXX_BUILDING_LIBCXXABI _LIBCPP_BUILDING_LIBRARY
  _LIBCXXABI_BUILDING_LIBRARY LIBC_NAMESPACE=__llvm_libc_common_utils)
target_compile_options(libcxx PRIVATE -w $<$<BOOL:${import_library}>:-fvisibility=default>)

# The objects are listed in a file, since Windows limits the length of a command.
function(link_library file)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" "PARTS;OPTIONS;DEPENDS")
  list(TRANSFORM given_PARTS REPLACE "(.+)" "$<FILTER:$<TARGET_OBJECTS:\\1>,EXCLUDE,pch$>" OUTPUT_VARIABLE objects)
  list(GET given_PARTS 0 name)
  file(GENERATE OUTPUT ${name}.objects CONTENT "\"$<JOIN:${objects},\"\n\">\"\n")
  add_custom_command(OUTPUT ${file} COMMAND ${zig_link} @${name}.objects ${given_OPTIONS} -o ${file}
    DEPENDS ${given_PARTS} ${objects} ${given_DEPENDS} VERBATIM)
  install(PROGRAMS "${CMAKE_BINARY_DIR}/${file}" DESTINATION tmbpy)
endfunction()
link_library(${runtime_file} PARTS ${runtime_parts} libcxx OPTIONS ${runtime_options} DEPENDS ${unwinder})
link_library(_core${suffix} PARTS bindings DEPENDS ${runtime_file}
  OPTIONS $<IF:$<BOOL:${import_library}>,${import_library},${runtime_file}> ${extension_options})
add_custom_target(libraries ALL DEPENDS _core${suffix})

install(FILES "${zig_lib}/libcxx/LICENSE.TXT" DESTINATION tmbpy/licenses RENAME libc++.txt)
if(import_library)
  install(FILES "${CMAKE_BINARY_DIR}/${import_library}" DESTINATION tmbpy)
  install(DIRECTORY "${CPPAD_HEADERS}/cppad" DESTINATION tmbpy/third_party)  # which has no package there
endif()
